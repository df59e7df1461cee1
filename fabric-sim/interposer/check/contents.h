// Whether the bytes of a request are still those that they should be.
#pragma once

#include "interposer/check/state.h"

namespace fabric::interposer::check {

// Of the bytes that a send or a write carries; nothing if we cannot know them.
std::optional<std::uint64_t> digest_of(const Work& work, const Request& request);

// Compares a send's or a write's buffer with what was posted.
void judge_sent(Session& session, const Queue& queue, Request& request, const CallStack* here);

// A buffer that the device has just handed back, with that many bytes in it.
void judge_filled(Session& session, const Queue& queue, const Request& request,
                  std::uint64_t length, const CallStack* here);

// A receive's buffer is looked at again when the program next polls and next sends. If it has
// changed, and the peer has sent nothing for it, that was the program.
inline constinit std::atomic<bool> has_unseen_receives{false};
void watch_receive(Session& session, Queue& queue, const Request& request);
void look_at_receives(Session& session, const CallStack* here, bool for_the_last_time);

}  // namespace fabric::interposer::check
