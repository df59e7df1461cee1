// What a request means for its peer: the bytes that it touches there, and the order in which it
// and others arrive.
#pragma once

#include "interposer/check/state.h"

namespace fabric::interposer::check {

// A QP's link begins when it is made or reset, and is connected on its way to RTR.
std::shared_ptr<Link> open_link(Session& session, board::Endpoint own);
void connect_link(Session& session, Link& link, board::Endpoint peer);
void close_link(Session& session, Link& link);

// Tells the peer of a request, before it is posted. The digest is of the bytes that it carries.
void announce(Session& session, Link& link, const Work& work, std::optional<std::uint64_t> digest);
// It was refused after all.
void retract(Link& link, Op op);

// Judges a request of the send queue that has just entered the ledger.
void judge_order(Session& session, Queue& queue, Link& link, const Work& work, Request& request,
                 std::optional<std::uint64_t> digest);
// The program has polled the completion of a write.
void note_written(Link& link);

}  // namespace fabric::interposer::check
