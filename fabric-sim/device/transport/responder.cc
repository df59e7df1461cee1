#include "device/transport/responder.h"

#include <endian.h>

#include <atomic>
#include <cassert>
#include <cstring>

#include "base/hints.h"

namespace fabric::transport {

using wire::Syndrome;

namespace {

struct AtOnce {
  Host& host;

  static void store(const Pieces& target, const std::byte* data) { target.scatter(data); }
  void complete(const ibv_wc& completion, bool solicited) const {
    host.complete_receive(completion, solicited);
  }
};

}  // namespace

void Responder::reset() {
  responses_.abandon();
  remembered_.clear();
  message_ = Message::kNone;
  accepted_ = messages_ = explained_ = 0;
  nak_sent_ = has_receive_ = false;
  while (!qp_.setup.shared_receives && qp_.setup.receives.take(receive_)) continue;
}

// An SRQ's buffers stay for its other QPs, but for the one that this QP has taken.
bool Responder::has_receive_to_flush() {
  return has_receive_ || (!qp_.setup.shared_receives && take_receive());
}

void Responder::flush() {
  while (has_receive_to_flush()) fail_receive(IBV_WC_WR_FLUSH_ERR);
}

void Responder::receive(const wire::Packet& request, Round round) {
  take_request(request, round, AtOnce{qp_.setup.host});
}

void Responder::receive(const wire::Packet& request, Round round, Sink& sink) {
  take_request(request, round, sink);
}

void Responder::take_request(const wire::Packet& request, Round round, auto&& sink) {
  const wire::Header& header = request.header;
  round_ = round;
  if (responses_.refusing()) return qp_.setup.host.report_loss(header.psn, round);
  if (!in_sequence(header)) return;
  nak_sent_ = false;

  const Outcome outcome = execute(request, sink);
  if (outcome != Outcome::kDone) return refuse(outcome, request);
  const std::uint32_t packets = header.is(wire::kRead) ? qp_.packets_for(header.length) : 1;
  expected_ = expected_ + packets;
  accepted_ += packets;
  if (header.is(wire::kLast)) {
    message_ = Message::kNone;
    ++messages_;
  }
}

bool Responder::in_sequence(const wire::Header& header) {
  if (!qp_.reliable()) {
    // UC gives up a message with a gap, and starts afresh at any first packet.
    if (header.psn != expected_ || header.is(wire::kFirst)) message_ = Message::kNone;
    expected_ = header.psn;
    return true;
  }
  if (header.psn == expected_) return true;
  on_stray(header);
  return false;
}

FABRIC_RARE void Responder::on_stray(wire::Header header) {
  if (header.psn > expected_) return on_gap(header);
  if (static_cast<std::uint64_t>(expected_ - header.psn) <= accepted_) return on_duplicate(header);
  // From before our first PSN, it is no duplicate: the two ends were set up differently.
  explain_psn(header);
  qp_.setup.host.report_loss(header.psn, round_);
}

void Responder::on_gap(const wire::Header& header) {
  // One gap is a loss. It may be more if nothing has come yet, or a retry has not closed it.
  const bool retried = std::exchange(nak_round_, round_) != round_;
  if (nak_sent_ ? retried : accepted_ == 0) explain_psn(header);
  if (!std::exchange(nak_sent_, true)) responses_.acknowledge(current(), Syndrome::kSequenceError);
  qp_.setup.host.report_loss(header.psn, round_);
}

// The answer was lost or late. Nothing is carried out twice, except a read. A send is
// acknowledged again (InfiniBand C9-105).
void Responder::on_duplicate(const wire::Header& header) {
  responses_.forget_before(round_);
  if (!header.is(wire::kRead) && !header.is(wire::kAtomic)) {
    if (header.ack_request) responses_.acknowledge({header.psn, round_, messages_}, Syndrome::kAck);
    return;
  }
  for (std::size_t i = 0; i < remembered_.size(); ++i) {
    const Remembered& earlier = remembered_[i];
    const auto into = static_cast<std::uint32_t>(header.psn - earlier.psn);
    if (into >= earlier.packets) continue;
    const Responses::Request request{header.psn, round_, earlier.message};
    if (header.is(wire::kRead)) return responses_.read(request, header, true);
    return responses_.acknowledge_atomic(request, earlier.old_value);
  }
  explain_forgotten(header);
  qp_.setup.host.report_loss(header.psn, round_);
}

Responder::Outcome Responder::execute(const wire::Packet& request, auto& sink) {
  const wire::Header& header = request.header;
  const Message continues = header.is(wire::kSend) ? Message::kSend : Message::kWrite;
  if (message_ != (header.is(wire::kFirst) ? Message::kNone : continues)) {
    return Outcome::kOutOfOrder;
  }
  // This is also how two ends that disagree on the path MTU find out.
  const std::size_t size = request.payload.size();
  if (header.is(wire::kLast) ? size > qp_.mtu() : size != qp_.mtu()) return Outcome::kWrongSize;

  if (header.is(wire::kFirst)) offset_ = 0;
  if (header.is(wire::kSend)) return on_send(request, sink);
  if (header.is(wire::kWrite)) return on_write(request, sink);
  return header.is(wire::kRead) ? on_read(header) : on_atomic(request);
}

Responder::Outcome Responder::on_send(const wire::Packet& request, auto& sink) {
  const Setup& setup = qp_.setup;
  const wire::Header& header = request.header;
  if (!take_receive()) return Outcome::kNotReady;
  message_ = Message::kSend;
  if (const Outcome outcome = place(request.payload, sink); outcome != Outcome::kDone)
    return outcome;
  if (header.is(wire::kInvalidate) &&
      !setup.memory.invalidate(setup.accessor(), wire::Key{header.immediate})) {
    return Outcome::kBadInvalidation;
  }
  // The ACK goes first: a program that sees the completion may exit at once.
  if (header.ack_request && qp_.reliable()) responses_.acknowledge(current(), Syndrome::kAck);
  if (header.is(wire::kLast)) {
    sink.complete(received(header, IBV_WC_RECV), header.solicited);
  }
  return Outcome::kDone;
}

Responder::Outcome Responder::on_write(const wire::Packet& request, auto& sink) {
  const Setup& setup = qp_.setup;
  const wire::Header& header = request.header;
  if (!permits(IBV_ACCESS_REMOTE_WRITE)) return Outcome::kNotPermitted;
  if (header.is(wire::kFirst)) {
    write_key_ = header.rkey;
    write_address_ = header.address;
    write_length_ = header.length;
  }
  const auto size = static_cast<std::uint32_t>(request.payload.size());
  const std::uint32_t remaining = write_length_ - offset_;
  if (header.is(wire::kLast) ? size != remaining : size >= remaining) {
    return Outcome::kInvalidRequest;
  }

  // All that remains is checked, so a write that overruns its region changes nothing. A write of
  // no bytes needs no key.
  Pieces target;
  if (remaining != 0) {
    const Place data = setup.memory.find_remote(
        setup.accessor(), write_key_, write_address_ + offset_, remaining, IBV_ACCESS_REMOTE_WRITE);
    if (!data) {
      // Only the last packet has the immediate, so a longer write fails before it takes a receive.
      if (header.is(wire::kImmediate) && qp_.reliable()) take_receive();
      return Outcome::kAccessError;
    }
    target.add(data, size);
  }
  if (header.is(wire::kImmediate) && !take_receive()) return Outcome::kNotReady;

  sink.store(target, request.payload.data());
  message_ = Message::kWrite;
  offset_ += size;
  if (header.ack_request && qp_.reliable()) responses_.acknowledge(current(), Syndrome::kAck);
  if (header.is(wire::kImmediate)) {
    sink.complete(received(header, IBV_WC_RECV_RDMA_WITH_IMM), header.solicited);
  }
  return Outcome::kDone;
}

FABRIC_RARE Responder::Outcome Responder::on_read(wire::Header header) {
  const Setup& setup = qp_.setup;
  if (!permits(IBV_ACCESS_REMOTE_READ)) return Outcome::kNotPermitted;
  if (header.length > kMaxMessageSize) return Outcome::kInvalidRequest;
  if (responses_.reads_waiting() >= qp_.attributes.max_dest_rd_atomic) {
    return Outcome::kTooManyReads;
  }
  if (header.length != 0 && !setup.memory.find_remote(setup.accessor(), header.rkey, header.address,
                                                      header.length, IBV_ACCESS_REMOTE_READ)) {
    return Outcome::kAccessError;
  }
  remember(qp_.packets_for(header.length), 0);
  responses_.read(current(), header, false);
  return Outcome::kDone;
}

FABRIC_RARE Responder::Outcome Responder::on_atomic(wire::Packet request) {
  const Setup& setup = qp_.setup;
  const wire::Header& header = request.header;
  const bool is_write = header.opcode == wire::Opcode::kAtomicWrite;
  const unsigned access = is_write ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_ATOMIC;
  if (!permits(access)) return Outcome::kNotPermitted;
  if (header.address % 8 != 0) return Outcome::kMisaligned;
  if (is_write && request.payload.size() != 8) return Outcome::kInvalidRequest;
  if (!is_write && qp_.attributes.max_dest_rd_atomic == 0) return Outcome::kTooManyReads;
  const Place word =
      setup.memory.find_remote(setup.accessor(), header.rkey, header.address, 8, access);
  if (!word) return Outcome::kAccessError;
  if (reinterpret_cast<std::uintptr_t>(word.data) % 8 != 0) return Outcome::kMisaligned;

  std::uint64_t value = header.compare;
  if (is_write) std::memcpy(&value, request.payload.data(), 8);
  word.access(8, PROT_WRITE, [&](std::byte* data, std::size_t /*size*/) {
    const std::atomic_ref target(*reinterpret_cast<std::uint64_t*>(data));
    if (is_write) {
      target.store(value);
    } else if (header.opcode == wire::Opcode::kFetchAdd) {
      value = target.fetch_add(header.operand);
    } else {
      target.compare_exchange_strong(value, header.operand);
    }
  });
  if (is_write) {
    responses_.acknowledge(current(), Syndrome::kAck);
    return Outcome::kDone;
  }
  remember(1, value);
  responses_.acknowledge_atomic(current(), value);
  return Outcome::kDone;
}

void Responder::receive_datagram(const wire::Packet& request, const Origin& origin) {
  const wire::Header& header = request.header;
  if (header.qkey != qp_.attributes.qkey) return refuse(Outcome::kWrongQkey, request);
  if (!take_receive()) return refuse(Outcome::kNotReady, request);
  // Without a GRH, its room is left as it was.
  offset_ = origin.grh ? 0 : sizeof(wire::Grh);
  const bool fits = sizeof(wire::Grh) + request.payload.size() <= total_length(receive_.segments());
  Outcome outcome = fits ? Outcome::kDone : Outcome::kReceiveTooShort;
  if (fits && origin.grh) outcome = place(*origin.grh, AtOnce{qp_.setup.host});
  if (outcome == Outcome::kDone) outcome = place(request.payload, AtOnce{qp_.setup.host});
  if (outcome != Outcome::kDone) return refuse(outcome, request);

  ibv_wc wc = received(header, IBV_WC_RECV);
  if (origin.grh) wc.wc_flags |= IBV_WC_GRH;
  wc.src_qp = wire::raw(header.source);
  wc.pkey_index = 0;
  wc.slid = origin.lid;
  wc.sl = origin.service_level;
  qp_.setup.host.complete_receive(wc, header.solicited);
}

Responder::Outcome Responder::place(wire::Bytes data, auto&& sink) {
  const Setup& setup = qp_.setup;
  const std::uint64_t end = offset_ + data.size();
  const Segments segments = receive_.segments();
  if ((segments.empty() || end > segments.front().length) && end > total_length(segments))
    return Outcome::kReceiveTooShort;
  Pieces target;
  if (!setup.memory.find_local(setup.receive_domain, segments, offset_, data.size(),
                               IBV_ACCESS_LOCAL_WRITE, target)) {
    return Outcome::kReceiveNotWritable;
  }
  sink.store(target, data.data());
  offset_ += static_cast<std::uint32_t>(data.size());
  return Outcome::kDone;
}

// How the receive completes that a failed request was using.
ibv_wc_status Responder::receive_status(Outcome outcome) const {
  const bool soft = qp_.setup.quirks.soft_roce_responder;
  switch (outcome) {
    case Outcome::kReceiveTooShort: return soft ? IBV_WC_LOC_QP_OP_ERR : IBV_WC_LOC_LEN_ERR;
    case Outcome::kReceiveNotWritable: return IBV_WC_LOC_PROT_ERR;
    case Outcome::kAccessError: return soft ? IBV_WC_REM_ACCESS_ERR : IBV_WC_LOC_ACCESS_ERR;
    case Outcome::kBadInvalidation: return soft ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_LOC_ACCESS_ERR;
    default: return IBV_WC_REM_INV_REQ_ERR;
  }
}

FABRIC_RARE void Responder::refuse(Outcome outcome, wire::Packet request) {
  if (!qp_.reliable()) return refuse_unreliably(outcome, request);
  const bool terminates = qp_.setup.quirks.terminates;
  if (outcome == Outcome::kNotReady && !terminates) {
    explain_refusal(outcome, request, trace::about::kDiscard);
    nak_sent_ = true;
    nak_round_ = round_;
    const unsigned code = wire::raw(Syndrome::kRnrNak) | (qp_.attributes.min_rnr_timer & 31);
    return responses_.acknowledge(current(), static_cast<Syndrome>(code));
  }

  explain_refusal(outcome, request, trace::about::kRefusal);
  std::optional<ibv_event_type> event;
  if (has_receive_) {
    fail_receive(receive_status(outcome));
  } else if (outcome == Outcome::kNotReady) {
    event = IBV_EVENT_QP_FATAL;
  } else {
    event = outcome == Outcome::kAccessError ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR;
  }
  const bool soft = qp_.setup.quirks.soft_roce_responder;
  Syndrome answer = Syndrome::kInvalidRequest;
  if (outcome == Outcome::kAccessError) {
    answer = Syndrome::kRemoteAccessError;
  } else if (outcome == Outcome::kReceiveNotWritable ||
             (outcome == Outcome::kReceiveTooShort && soft)) {
    answer = Syndrome::kRemoteOperationError;
  } else if (outcome == Outcome::kBadInvalidation && (soft || terminates)) {
    answer = Syndrome::kAck;
  } else if (outcome == Outcome::kBadInvalidation) {
    qp_.setup.host.report_loss(expected_, round_);
    return qp_.enter_error();
  }
  responses_.refuse(current(), answer, event);
}

void Responder::refuse_unreliably(Outcome outcome, const wire::Packet& request) {
  const Setup& setup = qp_.setup;
  message_ = Message::kNone;
  const bool too_short = outcome == Outcome::kReceiveTooShort;
  const bool fatal =
      outcome == Outcome::kReceiveNotWritable || (too_short && setup.quirks.soft_roce_responder);
  if (fatal || (too_short && setup.shared_receives)) {
    explain_refusal(outcome, request, trace::about::kRefusal);
    fail_receive(receive_status(outcome));
    if (fatal) qp_.enter_error();
  } else if (outcome != Outcome::kOutOfOrder) {  // That is the rest of a message already given up.
    explain_refusal(outcome, request, trace::about::kDrop);
  }
}

bool Responder::take_receive() {
  if (!has_receive_) has_receive_ = qp_.setup.receives.take(receive_);
  return has_receive_;
}

ibv_wc Responder::received(const wire::Header& last, ibv_wc_opcode opcode) {
  assert(has_receive_);
  has_receive_ = false;
  ibv_wc wc = qp_.completion(receive_.id, IBV_WC_SUCCESS);
  wc.opcode = opcode;
  wc.byte_len = offset_;
  if (last.is(wire::kImmediate)) {
    wc.wc_flags = IBV_WC_WITH_IMM;
    wc.imm_data = htobe32(last.immediate);
  } else if (last.is(wire::kInvalidate)) {
    wc.wc_flags = IBV_WC_WITH_INV;
    wc.invalidated_rkey = last.immediate;
  }
  return wc;
}

void Responder::fail_receive(ibv_wc_status status) {
  assert(has_receive_);
  has_receive_ = false;
  qp_.setup.host.complete_receive(qp_.completion(receive_.id, status), false);
}

void Responder::remember(std::uint32_t packets, std::uint64_t old_value) {
  if (remembered_.size() == qp_.setup.quirks.max_dest_rd_atomic) remembered_.pop();
  remembered_.push({expected_, packets, messages_ + 1, old_value});
}

}  // namespace fabric::transport
