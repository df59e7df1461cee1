#include "device/transport/requester.h"

#include <cassert>

#include "base/hints.h"
#include "shared/board/misaligned.h"

namespace fabric::transport {
namespace {

using wire::Opcode;
using wire::Service;

// A long message asks for an acknowledgement this often, so that it shows progress as it goes.
constexpr std::uint32_t kAckInterval = 256;

bool is_local(Operation operation) {
  return operation == Operation::kLocalInvalidate || operation == Operation::kBindWindow;
}

Opcode request_opcode(Operation operation, bool first, bool last) {
  using enum Opcode;
  const auto send = [&](Opcode only, Opcode final) {
    if (last) return first ? only : final;
    return first ? kSendFirst : kSendMiddle;
  };
  const auto write = [&](Opcode only, Opcode final) {
    if (last) return first ? only : final;
    return first ? kWriteFirst : kWriteMiddle;
  };
  switch (operation) {
    case Operation::kSendImmediate: return send(kSendOnlyImmediate, kSendLastImmediate);
    case Operation::kSendInvalidate: return send(kSendOnlyInvalidate, kSendLastInvalidate);
    case Operation::kWrite: return write(kWriteOnly, kWriteLast);
    case Operation::kWriteImmediate: return write(kWriteOnlyImmediate, kWriteLastImmediate);
    case Operation::kRead: return kReadRequest;
    case Operation::kCompareSwap: return kCompareSwap;
    case Operation::kFetchAdd: return kFetchAdd;
    case Operation::kAtomicWrite: return kAtomicWrite;
    default: return send(kSendOnly, kSendLast);
  }
}

}  // namespace

bool service_offers(Service service, Operation operation) {
  switch (operation) {
    case Operation::kSend:
    case Operation::kSendImmediate: return true;
    case Operation::kWrite:
    case Operation::kWriteImmediate:
    case Operation::kLocalInvalidate:
    case Operation::kBindWindow: return service != Service::kUd;
    case Operation::kRead:
    case Operation::kCompareSwap:
    case Operation::kFetchAdd:
    case Operation::kSendInvalidate:
    case Operation::kAtomicWrite: return service == Service::kRc;
    case Operation::kInvalid: break;
  }
  return false;
}

bool Requester::Work::is_atomic() const {
  return request.operation == Operation::kCompareSwap || request.operation == Operation::kFetchAdd;
}

bool Requester::Work::awaits_data() const {
  return request.operation == Operation::kRead || is_atomic();
}

Requester::Requester(QpCore& qp) : qp_(qp), timer_(qp.setup.timers, [this] { on_timer(); }) {}

void Requester::start(wire::Psn first_psn) { unacked_ = sent_ = next_psn_ = first_psn; }

void Requester::reset() {
  held_slots_ += static_cast<std::uint32_t>(works_.size() + halted_.size());
  works_.clear();
  halted_.clear();
  go_back();
  discard_posted();
  messages_ = retries_ = rnr_retries_ = 0;
}

void Requester::discard_posted() {
  for (SendRequest request; qp_.setup.sends.fetch(request);) ++held_slots_;
  qp_.setup.sends.release(std::exchange(held_slots_, 0));
}

// Most requests are one packet, with nothing before them that waits. They need no cursor.
FABRIC_HOT void Requester::run() {
  if (cursor_ < works_.size() || reads_ != 0 || rnr_waiting_) return run_cursor();
  while (fetch()) {
    Work& work = works_.keep_next();
    Pieces payload;
    if (!prepare_short(work, payload)) {
      prepare(work);
      return run_cursor();
    }
    if (!transmit_short(work, payload)) return;
  }
}

// False unless it is a send or a write of RC's, of one packet in one piece, that is sure to be
// good.
bool Requester::prepare_short(Work& work, Pieces& payload) {
  const Setup& setup = qp_.setup;
  const SendRequest& request = work.request;
  if (request.operation > Operation::kSendImmediate || !qp_.reliable()) return false;
  if (request.is_inline) {
    payload.add({const_cast<std::byte*>(request.inline_data.data())}, request.inline_data.size());
  } else if (request.segments.size() != 1 ||
             !setup.memory.find_local(setup.domain, request.segments.first(1), 0,
                                      request.segments[0].length, 0, payload)) {
    return false;
  }
  if (payload.size() > std::min(qp_.mtu(), setup.quirks.max_message_size)) return false;
  work.length = static_cast<std::uint32_t>(payload.size());
  work.first_psn = std::exchange(next_psn_, next_psn_ + 1);
  work.packets = 1;
  work.message = ++messages_;
  work.status = IBV_WC_SUCCESS;
  return true;
}

bool Requester::transmit_short(Work& work, const Pieces& payload) {
  assert(cursor_packet_ == 0 && sent_ == work.first_psn);
  const wire::Header header = header_for(work, 0);
  const Fate fate = qp_.setup.host.transmit({header, payload, round_, work.message});
  if (fate == Fate::kBlocked) return false;
  ++cursor_;
  sent_ = next_psn_;
  if (fate == Fate::kLost) note_loss(header.psn, round_);
  return true;
}

FABRIC_HOT void Requester::run_cursor() {
  while (!rnr_waiting_) {
    if (cursor_ == works_.size()) {
      if (!fetch()) return;
      prepare(works_.keep_next());
    }
    assert(qp_.state() == IBV_QPS_RTS || qp_.state() == IBV_QPS_SQD);
    Work& work = works_[cursor_];
    if (work.status != IBV_WC_SUCCESS) {
      // Completions keep their order, so the failure waits for the requests before it.
      if (cursor_ == 0) fail(work.status);
      return;
    }
    if (must_wait(work)) return;
    if (work.packets == 0) {
      execute_local(work);
    } else if (!transmit(work)) {
      return;
    }
  }
}

// Into works_.next().
bool Requester::fetch() {
  if (qp_.state() != IBV_QPS_RTS) return false;
  // The longest message is half a window, so what is outstanding always has an order.
  window_shut_ = next_psn_ - unacked_ >= static_cast<std::int32_t>(wire::Psn::kWindow / 2);
  return !window_shut_ && qp_.setup.sends.fetch(works_.next().request);
}

FABRIC_HOT void Requester::prepare(Work& work) {
  const SendRequest& request = work.request;
  work.first_psn = next_psn_;
  work.packets = work.length = 0;
  work.executed = false;
  const std::uint64_t length =
      request.is_inline ? request.inline_data.size() : total_length(request.segments);
  work.status = check(work, length);
  if (work.status != IBV_WC_SUCCESS || is_local(request.operation)) return;

  work.length = work.is_atomic() ? 8 : static_cast<std::uint32_t>(length);
  work.packets = qp_.packets_for(work.length);
  work.message = ++messages_;
  next_psn_ = work.end_psn();
}

ibv_wc_status Requester::check(const Work& work, std::uint64_t length) const {
  const Setup& setup = qp_.setup;
  const SendRequest& request = work.request;
  if (!service_offers(setup.service, request.operation)) return IBV_WC_LOC_QP_OP_ERR;
  if (work.awaits_data() && request.is_inline) return IBV_WC_LOC_QP_OP_ERR;
  if (length > (setup.service == Service::kUd ? qp_.mtu() : setup.quirks.max_message_size)) {
    return IBV_WC_LOC_LEN_ERR;
  }
  if (work.is_atomic() && length < 8) return IBV_WC_LOC_LEN_ERR;
  if (request.operation == Operation::kAtomicWrite && length != 8) return IBV_WC_LOC_LEN_ERR;

  // Each packet checks its own part. This keeps the start of a bad message off the wire.
  if (Pieces all; length > qp_.mtu() && !request.is_inline && !work.awaits_data() &&
                  !setup.memory.find_local(setup.domain, request.segments, 0, length, 0, all)) {
    return IBV_WC_LOC_PROT_ERR;
  }
  return IBV_WC_SUCCESS;
}

// A fence waits for earlier reads and atomics (InfiniBand 10.8.3.3).
bool Requester::must_wait(const Work& work) const {
  if (reads_ == 0) return false;
  return (work.request.flags & IBV_SEND_FENCE) != 0 ||
         (work.awaits_data() && reads_ >= qp_.attributes.max_rd_atomic);
}

void Requester::execute_local(Work& work) {
  const Setup& setup = qp_.setup;
  const SendRequest& request = work.request;
  if (!work.executed) {
    work.executed = request.operation == Operation::kBindWindow
                        ? setup.memory.bind(setup.accessor(), request)
                        : setup.memory.invalidate(setup.accessor(), wire::Key{request.immediate});
  }
  if (!work.executed) {
    work.status = IBV_WC_MW_BIND_ERR;
    return;
  }
  ++cursor_;
  retire();
}

wire::Header Requester::header_for(const Work& work, std::uint32_t packet) const {
  const SendRequest& request = work.request;
  const bool last = packet + 1 == work.packets || work.awaits_data();
  const std::uint32_t offset = packet * qp_.mtu();

  wire::Header header =
      qp_.header(request_opcode(request.operation, packet == 0, last), work.first_psn + packet);
  header.solicited = last && (request.flags & IBV_SEND_SOLICITED) != 0;
  header.ack_request = qp_.reliable() && (last || (packet + 1) % kAckInterval == 0);
  header.immediate = request.immediate;
  header.rkey = request.key;
  // A read that was answered in part asks only for the rest.
  header.address = request.address + offset;
  header.length = work.length - offset;
  if (work.is_atomic()) {
    if ((request.flags & board::kSendMisaligned) != 0) header.address |= 4;
    header.operand = request.atomic.operand;
    header.compare = request.atomic.compare;
  } else if (header.service == Service::kUd) {
    constexpr std::uint32_t kUseOwnQkey = 0x80000000;  // InfiniBand 10.2.5
    header.destination = request.datagram.qp;
    header.source = qp_.setup.number;
    header.qkey = request.datagram.qkey & kUseOwnQkey ? qp_.attributes.qkey : request.datagram.qkey;
  }
  return header;
}

// Sends one packet. False when the link has no room for it.
bool Requester::transmit(Work& work) {
  const Setup& setup = qp_.setup;
  const SendRequest& request = work.request;
  assert(cursor_packet_ < work.packets);
  const std::uint32_t offset = cursor_packet_ * qp_.mtu();
  const std::uint32_t size = work.awaits_data() ? 0 : std::min(qp_.mtu(), work.length - offset);

  Pieces payload;
  if (request.is_inline) {
    payload.add({const_cast<std::byte*>(request.inline_data.data()) + offset}, size);
  } else if (!setup.memory.find_local(setup.domain, request.segments, offset, size, 0, payload)) {
    work.status = IBV_WC_LOC_PROT_ERR;
    return true;
  }

  const wire::Header header = header_for(work, cursor_packet_);
  const bool datagram = header.service == Service::kUd;
  const Fate fate =
      setup.host.transmit({.header = header,
                           .payload = payload,
                           .round = round_,
                           .message = work.message,
                           .repeated = header.psn < sent_,
                           .address_handle = datagram ? request.datagram.address_handle : 0});
  if (fate == Fate::kBlocked) return false;
  if (fate == Fate::kNoAddress) {
    work.status = IBV_WC_LOC_QP_OP_ERR;
    return true;
  }

  cursor_packet_ = work.awaits_data() ? work.packets : cursor_packet_ + 1;
  sent_ = std::max(sent_, work.first_psn + cursor_packet_);
  if (cursor_packet_ == work.packets) {
    reads_ += work.awaits_data() ? 1 : 0;
    cursor_packet_ = 0;
    ++cursor_;
  }
  if (!qp_.reliable()) {
    advance_to(sent_);
  } else if (fate == Fate::kLost) {
    note_loss(header.psn, round_);
  }
  return true;
}

}  // namespace fabric::transport
