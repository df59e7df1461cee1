// The requester's side of answers: acknowledgements, NAKs, read data, timeouts and completions.
#include <cassert>

#include "base/hints.h"
#include "device/transport/requester.h"

namespace fabric::transport {
namespace {

using wire::Psn;
using wire::Syndrome;

constexpr std::uint8_t kEndlessRetries = 7;

unsigned kind_of(Syndrome syndrome) { return wire::raw(syndrome) & 0xe0; }

ibv_wc_opcode completion_opcode(Operation operation) {
  constexpr auto kAtomicWriteCompletion = static_cast<ibv_wc_opcode>(9);  // Not in older headers
  switch (operation) {
    case Operation::kWrite:
    case Operation::kWriteImmediate: return IBV_WC_RDMA_WRITE;
    case Operation::kRead: return IBV_WC_RDMA_READ;
    case Operation::kCompareSwap: return IBV_WC_COMP_SWAP;
    case Operation::kFetchAdd: return IBV_WC_FETCH_ADD;
    case Operation::kLocalInvalidate: return IBV_WC_LOCAL_INV;
    case Operation::kBindWindow: return IBV_WC_BIND_MW;
    case Operation::kAtomicWrite: return kAtomicWriteCompletion;
    default: return IBV_WC_SEND;
  }
}

}  // namespace

void Requester::receive(const wire::Packet& response, Round round) {
  const Psn psn = response.header.psn;
  if (works_.empty() || psn < unacked_) return;  // A duplicate, or late.
  if (psn >= sent_) {
    // The two ends were given different PSNs. Hardware ignores the answer, and times out.
    note_loss(unacked_, round_);
    return;
  }
  const bool has_more = cursor_ < works_.size() || window_shut_;
  const bool has_data = response.header.opcode != wire::Opcode::kAcknowledge;
  // An ACK covers its own packet. A NAK, or data, covers only those before it.
  const bool ack = !has_data && kind_of(response.header.syndrome) == 0;
  if (!acknowledge_before(ack ? psn + 1 : psn)) {
    // This answer is thrown away, so it is lost even if the missing one is only late.
    note_loss(psn, round);
    retry_once();
  } else if (!has_data) {
    if (!ack) on_nak(response.header.syndrome);
  } else {
    on_data(response);
  }
  if (has_more || cursor_ < works_.size()) run();
}

FABRIC_RARE void Requester::on_nak(Syndrome syndrome) {
  if (kind_of(syndrome) == wire::raw(Syndrome::kRnrNak)) return on_rnr_nak(wire::raw(syndrome));
  switch (syndrome) {
    case Syndrome::kSequenceError: return retry_once();
    case Syndrome::kInvalidRequest: return fail(IBV_WC_REM_INV_REQ_ERR);
    case Syndrome::kRemoteAccessError: return fail(IBV_WC_REM_ACCESS_ERR);
    case Syndrome::kRemoteOperationError: return fail(IBV_WC_REM_OP_ERR);
    default: return fail(IBV_WC_BAD_RESP_ERR);
  }
}

FABRIC_HOT void Requester::on_data(wire::Packet response) {
  const wire::Header& header = response.header;
  const Work& work = works_.front();
  const bool atomic = header.is(wire::kAtomic);
  const wire::Bytes data = atomic ? std::as_bytes(std::span(&header.operand, 1)) : response.payload;
  const std::uint32_t offset = (header.psn - work.first_psn) * qp_.mtu();
  if (!work.awaits_data() || atomic != work.is_atomic() ||
      data.size() != std::min(qp_.mtu(), work.length - offset)) {
    return fail(IBV_WC_BAD_RESP_ERR);
  }
  Pieces target;
  if (!qp_.setup.memory.find_local(qp_.setup.domain, work.request.segments, offset, data.size(),
                                   qp_.setup.quirks.read_sink_access, target)) {
    return fail(IBV_WC_LOC_PROT_ERR);
  }
  target.scatter(data.data());
  advance_to(header.psn + 1);
}

void Requester::on_rnr_nak(unsigned code) {
  if (rnr_waiting_) return;
  const std::uint8_t limit = qp_.attributes.rnr_retry;
  if (limit != kEndlessRetries && rnr_retries_++ == limit) return fail(IBV_WC_RNR_RETRY_EXC_ERR);
  retries_ = 0;  // The link works.
  go_back();
  rnr_waiting_ = true;
  timer_.start_scaled(wire::rnr_duration(code));
}

void Requester::on_timer() {
  if (!std::exchange(rnr_waiting_, false)) retry();
  run();
}

FABRIC_RARE void Requester::note_loss(Psn psn, Round round) {
  if (!qp_.reliable() || round != round_ || !is_outstanding(psn)) return;
  lost_ = lost_ ? std::max(*lost_, psn) : psn;
  if (!timer_.running()) start_ack_timer();
}

// A read's request stands for all of its data, though some of that may come from an earlier round.
bool Requester::is_outstanding(Psn psn) {
  if (works_.empty()) return false;
  return psn >= (works_.front().awaits_data() ? works_.front().first_psn : unacked_);
}

void Requester::note_peer_gone() {
  if (unacked_ != sent_) note_loss(sent_, round_);
}

FABRIC_RARE void Requester::start_ack_timer() {
  const unsigned timeout = qp_.attributes.timeout;
  if (timeout != 0) timer_.start_scaled(wire::timeout_duration(timeout));  // 0 waits for ever.
}

// False when a read or an atomic lies in the way: its response was lost, which is an implied NAK.
bool Requester::acknowledge_before(Psn end) {
  while (unacked_ < end) {
    const Work& work = works_.front();
    if (work.awaits_data()) return false;
    advance_to(std::min(end, work.end_psn()));
  }
  return true;
}

void Requester::advance_to(Psn psn) {
  assert(unacked_ <= psn && psn <= sent_);
  unacked_ = psn;
  retries_ = rnr_retries_ = 0;
  retire();
  if (!lost_ || rnr_waiting_) return;
  if (is_outstanding(*lost_)) return start_ack_timer();
  lost_.reset();
  timer_.stop();
}

void Requester::retire() {
  const bool draining = qp_.attributes.sq_draining != 0;
  while (!works_.empty()) {
    const Work& work = works_.front();
    if (work.packets == 0 ? !work.executed : unacked_ < work.end_psn()) {
      // After going back, a late acknowledgement can overtake the cursor.
      if (cursor_ == 0 && work.packets != 0) {
        cursor_packet_ = std::max<std::uint32_t>(cursor_packet_, unacked_ - work.first_psn);
      }
      return;
    }
    if (cursor_ == 0) {
      cursor_packet_ = 0;
    } else {
      assert(reads_ > 0 || !work.awaits_data());
      --cursor_;
      reads_ -= work.awaits_data() ? 1 : 0;
    }
    complete(work, IBV_WC_SUCCESS);
    works_.pop();
  }
  if (draining) {
    qp_.attributes.sq_draining = 0;
    if (qp_.attributes.en_sqd_async_notify != 0) qp_.setup.host.raise(IBV_EVENT_SQ_DRAINED);
  }
}

// A request that fails is reported whether or not it was signalled (InfiniBand 10.7.3.1).
void Requester::complete(const Work& work, ibv_wc_status status) {
  const Setup& setup = qp_.setup;
  const bool succeeded = status == IBV_WC_SUCCESS;
  const bool signalled = !succeeded || setup.signal_all || (work.request.flags & IBV_SEND_SIGNALED);
  ++held_slots_;
  // The slots come first: a program that sees the completion may post again at once.
  if (signalled || !setup.quirks.unsignalled_sends_keep_slots) {
    setup.sends.release(std::exchange(held_slots_, 0));
  }
  if (!signalled) return;

  ibv_wc wc = qp_.completion(work.request.id, status);
  if (succeeded) {
    wc.opcode = completion_opcode(work.request.operation);
    if (work.awaits_data() || !setup.quirks.junk_in_undefined_fields) wc.byte_len = work.length;
  }
  setup.host.complete_send(wc);
}

FABRIC_RARE void Requester::fail(ibv_wc_status status) {
  assert(!works_.empty() && status != IBV_WC_SUCCESS);
  explain_failure(works_.front(), status);
  complete(works_.front(), status);
  works_.pop();
  // An unreliable QP goes on receiving.
  qp_.reliable() ? qp_.enter_error() : qp_.enter_send_error();
}

FABRIC_RARE void Requester::halt() {
  for (; !works_.empty(); works_.pop()) halted_.push(works_.front().request.id);
  unacked_ = next_psn_ = sent_;
  go_back();
}

FABRIC_RARE void Requester::flush() {
  assert(works_.empty());
  for (; !halted_.empty(); halted_.pop()) {
    complete({.request = {.id = halted_.front()}}, IBV_WC_WR_FLUSH_ERR);
  }
  for (Work work; qp_.setup.sends.fetch(work.request);) complete(work, IBV_WC_WR_FLUSH_ERR);
}

// Every packet behind a gap reports it. Going back once is enough; the timer covers a second loss.
void Requester::retry_once() {
  if (retries_ == 0 && !rnr_waiting_) retry();
}

void Requester::retry() {
  const std::uint8_t limit = qp_.attributes.retry_cnt;
  const bool endless = limit == kEndlessRetries && qp_.setup.quirks.seven_retries_are_endless;
  if (retries_ < limit) {
    ++retries_;
  } else if (!endless) {
    return fail(IBV_WC_RETRY_EXC_ERR);
  }
  go_back();
}

void Requester::go_back() {
  cursor_ = reads_ = 0;
  cursor_packet_ = works_.empty() ? 0 : unacked_ - works_.front().first_psn;
  round_ = static_cast<Round>(wire::raw(round_) + 1);
  lost_.reset();
  rnr_waiting_ = false;
  timer_.stop();
}

}  // namespace fabric::transport
