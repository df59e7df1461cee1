// Checks what the consumer posts, enters it in the ledger, and gives it to the device.
//
// Every work request is signalled, and suppression is done in software. The ledger is then always
// exact, which draining, flushing and dat_ep_get_status rely on.
#include <cassert>

#include "core/ep.h"
#include "core/hints.h"
#include "core/transfers.h"

namespace daplrxe::core {
namespace {

constexpr uint64_t kAtomicSize = 8;
constexpr unsigned kRequestFlags = flag::kSuppress | flag::kUnsignalled | flag::kFence;

// How each kind of request differs.
struct Shape {
  ibv_wr_opcode opcode;
  Access access;
  EpCounter counter;
  int segments;
};

Shape shape_of(const Request& request, const EpAttributes& a, const Limits& limits) {
  const int writes = a.write_segments != 0 ? a.write_segments : a.request_segments;
  const int reads = a.read_segments != 0 ? a.read_segments : a.request_segments;
  switch (request.operation) {
    case Operation::kWrite:
      return {IBV_WR_RDMA_WRITE, Access::kRdmaWrite, EpCounter::kPostWrite, writes};
    case Operation::kWriteImmediate:
      return {IBV_WR_RDMA_WRITE_WITH_IMM, Access::kRdmaWrite, EpCounter::kPostWriteImmediate,
              writes};
    case Operation::kRead:
      return {IBV_WR_RDMA_READ, Access::kRdmaRead, EpCounter::kPostRead,
              std::min(reads, limits.read_segments)};
    case Operation::kFetchAdd:
      return {IBV_WR_ATOMIC_FETCH_AND_ADD, Access::kRdmaRead, EpCounter::kPostFetchAdd, 1};
    case Operation::kCompareSwap:
      return {IBV_WR_ATOMIC_CMP_AND_SWP, Access::kRdmaRead, EpCounter::kPostCompareSwap, 1};
    default:
      return {request.invalidate ? IBV_WR_SEND_WITH_INV : IBV_WR_SEND, Access::kSend,
              EpCounter::kPostSend, a.request_segments};
  }
}

bool is_atomic(Operation operation) {
  return operation == Operation::kFetchAdd || operation == Operation::kCompareSwap;
}

unsigned send_flags(unsigned flags) {
  unsigned result = IBV_SEND_SIGNALED;
  if ((flags & flag::kFence) != 0) result |= IBV_SEND_FENCE;
  if ((flags & flag::kSolicited) != 0) result |= IBV_SEND_SOLICITED;
  return result;
}

ibv_send_wr work_for(const Request& request, ibv_wr_opcode opcode, Scatter& scatter) {
  ibv_send_wr work{.sg_list = scatter.entries().data(),
                   .num_sge = static_cast<int>(scatter.entries().size()),
                   .opcode = opcode,
                   .send_flags = send_flags(request.flags)};
  // These share a field. Like OFA, we pass immediate data in the consumer's byte order.
  work.imm_data = request.invalidate.value_or(request.immediate);
  const Segment& remote = request.remote;
  if (is_atomic(request.operation)) {
    work.wr.atomic = {remote.address, request.operand, request.swap, remote.context};
  } else {
    work.wr.rdma = {remote.address, remote.context};
  }
  return work;
}

}  // namespace

Status Transfers::admit_request(unsigned flags, unsigned allowed, int flags_position,
                                size_t entries) {
  const EpState state = ep_.connection().state();
  if (state != EpState::kConnected && state != EpState::kDisconnected) {
    return ep_.connection().wrong_state();
  }
  const EpAttributes& attributes = ep_.config().attributes;
  if (attributes.request_mode() != Notification::kPerPost) allowed &= ~flag::kUnsignalled;
  if ((flags & ~allowed) != 0) return bad_argument(flags_position);

  const auto has_room = [&] {
    return std::cmp_less(requests_.size(), attributes.requests) &&
           requests_.size() + entries <= requests_.capacity();
  };
  ep_.ia().progress().note_consumer();
  if (!has_room()) ep_.ia().completions().reap();
  return has_room() ? kSuccess : out_of(Subtype::kMemory);
}

Transfers::PostedRequest Transfers::entry_for(Operation operation, uint64_t cookie,
                                              unsigned flags) {
  using Report = PostedRequest::Report;
  return {.id = WorkId::of(WorkId::Queue::kRequests, ep_.ia().next_serial()),
          .cookie = cookie,
          .operation = operation,
          .report = (flags & flag::kSuppress) != 0 ? Report::kOnFailure : Report::kAlways,
          .notifies = (flags & flag::kUnsignalled) == 0};
}

Status Transfers::check_lengths(const Request& request, Scatter& scatter) const {
  constexpr Status kBadLength{Type::kLengthError};
  // An EP's max_rdma_size is not enforced: stock programs exceed their own.
  const uint64_t most = ep_.ia().limits().message_size;
  const Segment& remote = request.remote;
  switch (request.operation) {
    case Operation::kSend:
      return scatter.length() > ep_.config().attributes.message_size ? kBadLength : kSuccess;
    case Operation::kWriteImmediate:
      if (ep_.ia().device().is_iwarp()) return kNotSupported;
      [[fallthrough]];
    case Operation::kWrite:
      return scatter.length() > std::min(remote.length, most) ? kBadLength : kSuccess;
    default: break;
  }
  const bool atomic = is_atomic(request.operation);
  if (atomic && !ep_.ia().device().has_atomics()) return kNotSupported;
  const uint64_t length = atomic ? kAtomicSize : remote.length;
  if (length > std::min({scatter.length(), remote.length, most})) return kBadLength;
  if (atomic && remote.address % kAtomicSize != 0) return bad_argument(request.positions.remote);
  if (ep_.config().attributes.reads_out == 0) return out_of(Subtype::kCredits);
  scatter.trim_to(length);
  return kSuccess;
}

void Transfers::record(const PostedRequest& entry) {
  assert(!started_ || requests_with_device_ == requests_.size());  // Nothing overtakes.
  requests_.push(entry);
  if (started_) {
    ++requests_with_device_;
  } else {
    ep_.connection().on_late_post();
  }
}

DAPLRXE_HOT Status Transfers::post(const Request& request) {
  const bool consumes_receive =
      request.operation == Operation::kSend || request.operation == Operation::kWriteImmediate;
  const unsigned allowed = kRequestFlags | (consumes_receive ? flag::kSolicited : 0);
  Status status = admit_request(request.flags, allowed, request.positions.flags, 1);
  if (status.failed()) return status;

  const Shape shape = shape_of(request, ep_.config().attributes, ep_.ia().limits());
  if (std::ssize(request.local) > shape.segments) return bad_argument(request.positions.count);
  Scatter scatter;
  status = scatter.gather(*ep_.config().pz, request.local, shape.access, request.positions.local);
  if (!status.failed()) status = check_lengths(request, scatter);
  if (status.failed()) return status;

  PostedRequest entry = entry_for(request.operation, request.cookie, request.flags);
  entry.length = static_cast<uint32_t>(scatter.length());
  if (started_) {
    ibv_send_wr work = work_for(request, shape.opcode, scatter);
    work.wr_id = entry.id.value;
    if (shape.access != Access::kRdmaRead && entry.length <= qp().inline_limit()) {
      work.send_flags |= IBV_SEND_INLINE;
    }
    if (const int code = qp().post(work); code != 0) return status_of_post(code);
  }
  if (is_atomic(request.operation)) {
    ep_.counters().count(shape.counter);
  } else {
    ep_.counters().count(shape.counter, entry.length);
  }
  record(entry);
  return kSuccess;
}

DAPLRXE_HOT Status Transfers::post_receive(std::span<const Segment> segments, uint64_t cookie,
                                           unsigned flags) {
  const EpConfig& config = ep_.config();
  if (config.srq != nullptr) return bad_state(Subtype::kSrqInUse);
  if (config.pz == nullptr) return bad_state(Subtype::kEpPz);
  // A post may repeat the EP's own mode, which matters only if that is kUnsignalled.
  if ((flags & ~(config.attributes.receive_flags & ~flag::kThreshold)) != 0) return bad_argument(5);
  if (segments.size() > segments_per_receive_) return bad_argument(2);
  Scatter scatter;
  const Status status = scatter.gather(*config.pz, segments, Access::kReceive, 3);
  if (status.failed()) return status;
  if (receives_.full()) ep_.ia().completions().reap();
  if (receives_.full()) return out_of(Subtype::kMemory);

  const WorkId id = WorkId::of(WorkId::Queue::kReceives, ep_.ia().next_serial());
  if (started_) {
    assert(receives_with_device_ == receives_.size());
    const int code = qp().post_receive(id.value, scatter.entries());
    if (code != 0) return status_of_post(code);
    ++receives_with_device_;
  }
  receives_.push({id, cookie, static_cast<uint8_t>(scatter.entries().size()), flags == 0});
  receive_was_posted_ = true;
  ep_.counters().count(EpCounter::kPostReceive, scatter.length());
  if (!started_) {
    std::ranges::copy(scatter.entries(), segments_of(receives_.size() - 1).begin());
    ep_.connection().on_late_post();
  }
  ep_.on_buffer_added();
  return kSuccess;
}

void Transfers::post_bind_step(Rmr& rmr, PostedRequest& entry, unsigned flags) {
  const verbs::Mw& window = rmr.window();
  Binding& binding = entry.binding;
  const Lmr* present = rmr.binding().lmr.get();
  ibv_send_wr work{.wr_id = entry.id.value, .send_flags = send_flags(flags)};
  int code = 0;
  if (!started_) {
    // It will only be flushed.
  } else if (binding.lmr) {
    const ibv_mw_bind_info info{binding.lmr->mr(), binding.range.address, binding.range.length,
                                privilege::remote_access(binding.privileges)};
    code = qp().bind(window, {work.wr_id, work.send_flags, info});
    bound_windows_ = true;
  } else if (present == nullptr) {
    // Nothing to undo, but the completion must keep its place. An empty write touches nothing.
    work.opcode = IBV_WR_RDMA_WRITE;
    code = qp().post(work);
  } else if (rmr.scope() == Rmr::Scope::kEp) {
    work.opcode = IBV_WR_LOCAL_INV;
    work.invalidate_rkey = window->rkey;
    code = qp().post(work);
  } else {
    // Verbs allows a null MR here, but Soft-RoCE's driver follows it.
    code = qp().bind(window, {work.wr_id, work.send_flags, {present->mr()}});
  }
  verbs::check("posting a bind", code);
  binding.range.context = window->rkey;
  entry.rmr = Weak<Rmr>::to(rmr);
  rmr.on_bind_posted(binding, started_ ? &ep_ : nullptr);
  record(entry);
}

uint32_t Transfers::bind(Rmr& rmr, const Binding& binding, uint64_t cookie, unsigned flags,
                         int flags_position) {
  const bool invalidates_first = rmr.scope() == Rmr::Scope::kEp && rmr.binding().lmr && binding.lmr;
  const Status status =
      admit_request(flags, kRequestFlags, flags_position, invalidates_first ? 2 : 1);
  if (status.failed()) throw status;
  if (&rmr.pz() != ep_.config().pz) throw Status{Type::kProtectionViolation};

  if (invalidates_first) {
    PostedRequest invalidation = entry_for(Operation::kBind, 0, 0);
    invalidation.report = PostedRequest::Report::kNot;
    post_bind_step(rmr, invalidation, flags);
  }
  PostedRequest entry = entry_for(Operation::kBind, cookie, flags);
  entry.binding = binding;
  post_bind_step(rmr, entry, flags);
  return entry.binding.range.context;
}

}  // namespace daplrxe::core
