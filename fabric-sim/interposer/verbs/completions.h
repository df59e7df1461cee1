// The way from the device's CQ to the program. With no completion rule it is direct. Otherwise
// completions are drawn into our own lists, where they can be delayed, held, failed or lost, and
// the program is notified when one is ready rather than when it arrived.
#pragma once

#include <cstdint>

#include "interposer/verbs/objects.h"

namespace fabric::interposer {

// What we put in a context's ops.
int poll_cq(ibv_cq* raw, int capacity, ibv_wc* out);
int req_notify_cq(ibv_cq* raw, int solicited_only);

inline bool must_divert(const CqRecord& cq) {
  return cq.diverted || run().listens(rules::Point::kCompletion);
}
int poll_diverted(const Lock& lock, CqRecord& cq, int capacity, ibv_wc* out);

// The CQ of the next notification, or null with errno set. Does not block.
ibv_cq* take_notification(const Lock& lock, ChannelRecord& channel);

// For the agent. The first says when it has more to do.
Instant tend_completions();
void channel_ready(std::uint64_t key);

}  // namespace fabric::interposer
