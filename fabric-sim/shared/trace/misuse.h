// The kinds of misuse that --check finds, as the trace and suppression files name them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace fabric::trace {

enum class Misuse : std::uint8_t {
  kSendBufferChanged,
  kReceiveBufferChanged,
  kFreedMemory,
  kDeregisteredRegion,
  kUnfencedRead,
  kSharedBuffer,
  kUnorderedQps,
  kPlacementOrder,
  kSmallCq,
  kNeverDrains,
  kReadDepth,
  kUndefinedField,
  kDestroyedObject,
  kUnacknowledgedEvent,
  kLastWqe,
};

struct MisuseSpec {
  std::string_view name;
  std::string_view remedy;
};

inline constexpr auto kMisuses = std::to_array<MisuseSpec>({
    {"send-buffer-changed",
     "leave the buffer alone until you have the completion of this request or of a later one on "
     "its queue, or send it inline"},
    {"receive-buffer-changed",
     "finish with the buffer before you post it, and leave it alone until you have its completion"},
    {"freed-memory",
     "wait for the requests that use the memory, then deregister it, and only then free it; a "
     "cache of registrations must hear of every unmapping"},
    {"deregistered-region",
     "before you deregister, wait for the completions of the region's requests, or disconnect and "
     "destroy their queues"},
    {"unfenced-read",
     "wait for the read's completion first, or fence the later request (IBV_SEND_FENCE, "
     "DAT_COMPLETION_BARRIER_FENCE_FLAG) on the same connection and do not send it inline"},
    {"shared-buffer",
     "give each outstanding request bytes of its own, unless nothing ever reads them"},
    {"unordered-qps",
     "post both on one connection, or wait for the first one's completion before you post the "
     "second"},
    {"placement-order",
     "announce data with a send or a write with immediate, and have the reader wait for its "
     "completion; or with a write of its own into a region without IBV_ACCESS_RELAXED_ORDERING"},
    {"small-cq",
     "give it an entry for every receive and every signalled request that can be outstanding on "
     "the queues that feed it"},
    {"never-drains",
     "ask for a completion at least once in each queueful of requests, and take that completion"},
    {"read-depth",
     "keep the requester's max_rd_atomic (initiator_depth, max_rdma_read_out) within the "
     "responder's max_dest_rd_atomic (responder_resources, max_rdma_read_in)"},
    {"undefined-field",
     "look at the status first; if it is a failure, use only wr_id, qp_num and vendor_err"},
    {"destroyed-object", "destroy it after its last use, once, and clear what points to it"},
    {"unacknowledged-event",
     "acknowledge every event that you get, with ibv_ack_cq_events, ibv_ack_async_event or "
     "rdma_ack_cm_event, before you destroy its object"},
    {"last-wqe",
     "move the QP to ERR, wait for IBV_EVENT_QP_LAST_WQE_REACHED, poll the CQ until it is empty, "
     "and then destroy the QP"},
});

constexpr std::string_view name_of(Misuse misuse) {
  return kMisuses[static_cast<std::size_t>(misuse)].name;
}

// A finding's `status`.
inline constexpr std::string_view kCertainError = "error";
inline constexpr std::string_view kRisk = "risk";
// The name of a place where nothing was done wrong, and the checker only learnt of it.
inline constexpr std::string_view kNoticed = "noticed";

}  // namespace fabric::trace
