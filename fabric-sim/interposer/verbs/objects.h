// What we keep beside each verbs object. Atomic members, and those that never change, are read on
// the data path without a lock; the rest need Lock. An object that was made behind our back, as
// by a vendor's own library, has no record, and is passed through.
#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "interposer/stable_map.h"
#include "interposer/verbs/newer.h"
#include "interposer/verbs/relay.h"
#include "interposer/verbs/slots.h"
#include "shared/board/unselected.h"
#include "shared/trace/clue.h"

namespace fabric::interposer {

namespace check {
class Batch;
}

// Events of ours that the program has taken and not acknowledged. The library must not see those
// acknowledgements, and destroying the object waits for them as it does for the device's.
using Unacknowledged = int;

struct ContextRecord {
  ibv_context* raw = nullptr;
  std::uint32_t serial = 0;
  ibv_context_ops ops{};  // as we found them
  decltype(verbs_context::query_port) query_port = nullptr;
  decltype(verbs_context::query_device_ex) query_device_ex = nullptr;
  decltype(verbs_context::create_cq_ex) create_cq_ex = nullptr;
  decltype(verbs_context::create_qp_ex) create_qp_ex = nullptr;
  decltype(verbs_context::create_srq_ex) create_srq_ex = nullptr;

  Relay relay;  // in async_fd
  std::list<ibv_async_event> forged;
};

struct CqRecord;

struct ChannelRecord {
  ibv_comp_channel* raw = nullptr;          // the library's, which the program never sees
  std::unique_ptr<ibv_comp_channel> shown;  // the program's, with the relay's descriptor
  Relay relay;
  bool diverted = false;  // the agent reads the real events, and the program gets only `events`
  std::list<CqRecord*> events;
  std::list<ibv_cq*> foreign;  // real notifications, of CQs that have no record
};

// A completion that we have taken from the device and not yet given to the program.
struct Completion {
  ibv_wc wc{};
  rules::Op op = rules::Op::kNone;
  bool forged = false;
  Instant due{};
  std::vector<board::Firing> holds;
  board::RuleId kept_by = 0;
};

struct ExtendedCq {
  ibv_cq_ex found{};                   // for the functions that we replaced
  std::atomic<int> direct_batches{0};  // threads inside a batch of the driver's own
  std::mutex replay;                   // held throughout a replayed batch
  std::atomic<pthread_t> replayer{};
  ibv_wc current{};
};

struct CqRecord {
  enum class Armed : std::uint8_t { kNo, kSolicited, kAny };

  ibv_cq* raw = nullptr;
  ContextRecord* context = nullptr;
  ChannelRecord* channel = nullptr;
  std::unique_ptr<ExtendedCq> extended;
  int queue_pairs = 0;

  std::atomic<Armed> armed{Armed::kNo};  // may be stale, but is never kNo by mistake
  bool notification_owed = false;        // the device has given one, and we kept it back
  std::atomic<bool> diverted{false};     // every completion goes through the two lists
  std::list<Completion> waiting;
  std::list<Completion> ready;
  Instant next_due = rules::kNever;
  std::uint32_t generation = 0;  // of the board, when `waiting` was last examined
  bool missed_drain = false;
  bool overrun = false;
  bool forges_flushes = false;  // a QP has `failed_on` here, perhaps by a rule that is gone

  Unacknowledged notifications = 0;
  Unacknowledged async_events = 0;

  bool dead() const { return overrun && run().settings().overrun_kills_cq(); }
};

// Receives that the program has posted and the device has not been told of.
struct HiddenReceives {
  struct Receive {
    std::uint64_t wr_id;
    std::vector<ibv_sge> segments;
    board::Firings firings;  // none if it only waits its turn
    Instant since;
  };
  std::atomic<bool> any{false};
  std::list<Receive> receives;
};

struct SrqRecord {
  ibv_srq* raw = nullptr;
  ContextRecord* context = nullptr;
  std::uint32_t segments = 0;
  std::atomic<int> queue_pairs{0};
  Tally receives;
  HiddenReceives hidden;
  Unacknowledged async_events = 0;
};

// For the functions that we replaced.
struct ExtendedQp : ibv_qp_ex, NewerSendOps {};

struct QpRecord {
  ibv_qp* raw = nullptr;
  ContextRecord* context = nullptr;
  const ibv_cq* send_cq = nullptr;
  const ibv_cq* recv_cq = nullptr;
  const ibv_srq* srq = nullptr;
  std::uint32_t number = 0;
  bool signals_all = false;
  std::unique_ptr<ExtendedQp> extended;
  std::shared_ptr<check::Batch> checked_batch;  // with --check
  std::uint32_t batch = 0;                      // signalled requests since wr_start
  bool batch_counts_slots = false;
  std::vector<std::uint32_t>
      batch_unsignalled;  // if so: the value of `batch` at each of the others

  std::atomic<std::uint64_t> packed_link{0};
  mutable board::Unselected unselected;
  Tally sends;
  Unsignalled unsignalled;
  Tally receives;
  Tally* receives_from = &receives;  // or its SRQ's
  std::atomic<bool> failed{false};   // and so the tallies mean nothing
  std::atomic<bool> flush_recorded{false};
  std::atomic<trace::Code> closed_by;  // until its first flush
  ibv_qp_cap cap{};

  ibv_qp_state state = IBV_QPS_RESET;   // the last that was asked for
  const CqRecord* failed_on = nullptr;  // where we forged a failure: what follows there is flushed
  HiddenReceives hidden;
  Unacknowledged async_events = 0;

  std::uint32_t completions_of(unsigned send_flags) const {
    return signals_all || (send_flags & IBV_SEND_SIGNALED) != 0 ? 1 : 0;
  }

  board::Connection link() const {
    const std::uint64_t packed = packed_link.load(std::memory_order_relaxed);
    return {.number = static_cast<std::uint32_t>(packed),
            .side = static_cast<rules::Side>(packed >> 56),
            .peer_node = static_cast<std::uint16_t>(packed >> 32)};
  }
  void set_link(const board::Connection& link) {
    packed_link = link.number | std::uint64_t{link.peer_node} << 32 |
                  static_cast<std::uint64_t>(link.side) << 56;
    unselected.forget();
  }
};

// By the address that the program holds.
inline constinit StableMap<ContextRecord> contexts;
inline constinit StableMap<ChannelRecord> channels;
inline constinit StableMap<CqRecord> cqs;
inline constinit StableMap<SrqRecord> srqs;
inline constinit StableMap<QpRecord> qps;
inline constinit StableMap<QpRecord*> qps_by_number;

inline std::uint64_t number_key(const ContextRecord& context, std::uint32_t qp_number) {
  return std::uint64_t{context.serial} << 32 | qp_number;
}

inline QpRecord* find_qp(const ContextRecord& context, std::uint32_t number) {
  QpRecord* const* found = qps_by_number.find(number_key(context, number));
  return found != nullptr ? *found : nullptr;
}

// Our hook is making a CQ, and has already given the library its own channel.
using CreatingCq = Scope<struct CreatingCqTag>;

// The QP that this thread last made, changed or posted to. It tells which connection an EP is.
inline constinit thread_local const QpRecord* touched_qp = nullptr;

}  // namespace fabric::interposer
