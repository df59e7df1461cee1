#include "device/transport/responses.h"

#include <cassert>

#include "base/hints.h"

namespace fabric::transport {

void Responses::acknowledge(const Request& request, wire::Syndrome syndrome) {
  if (waiting_.empty() && syndrome == wire::Syndrome::kAck &&
      qp_.setup.host.transmit_ack(request.psn, request.round, request.message)) {
    return;
  }
  push({.syndrome = syndrome, .request = request});
}

void Responses::acknowledge_atomic(const Request& request, std::uint64_t old_value) {
  push({.kind = Kind::kAtomic, .request = request, .value = old_value});
}

void Responses::read(const Request& request, const wire::Header& header, bool duplicate) {
  push({.kind = Kind::kRead,
        .request = request,
        .key = header.rkey,
        .remaining = header.length,
        .counted = !duplicate,
        .value = header.address});
}

void Responses::refuse(const Request& request, wire::Syndrome syndrome,
                       std::optional<ibv_event_type> event) {
  assert(!refusing_ && qp_.reliable());
  refusing_ = true;
  event_ = event;
  push({.kind = Kind::kRefusal, .syndrome = syndrome, .request = request});
}

FABRIC_RARE void Responses::push(const Answer& answer) {
  waiting_.push(answer);
  reads_ += answer.counted ? 1 : 0;
  if (waiting_.size() == 1) run();
}

void Responses::pop() {
  assert(reads_ > 0 || !waiting_.front().counted);
  reads_ -= waiting_.front().counted ? 1 : 0;
  waiting_.pop();
}

void Responses::forget_before(Round round) {
  const auto is_older = [&](Round other) {
    return static_cast<std::int16_t>(wire::raw(round) - wire::raw(other)) > 0;
  };
  while (!waiting_.empty() && is_older(waiting_.front().request.round)) pop();
}

void Responses::abandon() {
  if (!waiting_.empty()) {
    const Request& last = waiting_.back().request;
    qp_.setup.host.report_loss(last.psn, last.round);
  }
  waiting_.clear();
  reads_ = 0;
  refusing_ = false;
}

void Responses::run() {
  while (!waiting_.empty()) {
    Answer& answer = waiting_.front();
    if (answer.kind == Kind::kRead) {
      if (!send_data(answer)) return;
      continue;
    }
    const bool fatal = answer.kind == Kind::kRefusal;
    if (fatal && qp_.setup.quirks.terminates) answer.syndrome = wire::Syndrome::kAck;
    send_acknowledgement(answer);
    pop();
    if (fatal) {
      if (event_ && qp_.setup.quirks.reports_request_errors) qp_.setup.host.raise(*event_);
      return qp_.enter_error();
    }
  }
}

void Responses::send_acknowledgement(const Answer& answer) {
  const Request& request = answer.request;
  const bool atomic = answer.kind == Kind::kAtomic;
  wire::Header header = qp_.header(
      atomic ? wire::Opcode::kAtomicAcknowledge : wire::Opcode::kAcknowledge, request.psn);
  header.syndrome = answer.syndrome;
  header.msn = request.message;
  header.operand = answer.value;
  qp_.setup.host.transmit({header, Pieces(), request.round, request.message});
}

FABRIC_RARE void Responses::refuse_rest(Answer& answer) {
  const Setup& setup = qp_.setup;
  const KeyUse use{setup.accessor(),       answer.key, answer.value, answer.remaining,
                   IBV_ACCESS_REMOTE_READ, true};
  setup.host.explain({trace::about::kRefusal, setup.memory.why_refused(use), "read"});
  answer.kind = Kind::kRefusal;
  answer.syndrome = wire::Syndrome::kRemoteAccessError;
  event_ = IBV_EVENT_QP_ACCESS_ERR;
}

// Sends the next packet of the read at the front. False when the link has no room for it.
bool Responses::send_data(Answer& answer) {
  const Setup& setup = qp_.setup;
  const std::uint32_t size = std::min(answer.remaining, qp_.mtu());
  Pieces payload;
  if (size != 0) {
    // Looked up for each packet, because the program can revoke the key in the middle of a read.
    const Place data = setup.memory.find_remote(setup.accessor(), answer.key, answer.value, size,
                                                IBV_ACCESS_REMOTE_READ);
    if (!data) {
      refuse_rest(answer);
      return true;
    }
    payload.add(data, size);
  }

  using enum wire::Opcode;
  const bool last = size == answer.remaining;
  const wire::Opcode first_opcode = last ? kReadResponseOnly : kReadResponseFirst;
  const wire::Opcode later_opcode = last ? kReadResponseLast : kReadResponseMiddle;
  Request& request = answer.request;
  wire::Header header = qp_.header(answer.started ? later_opcode : first_opcode, request.psn);
  header.msn = request.message;
  const Outgoing packet{header, payload, request.round, request.message};
  if (setup.host.transmit(packet) == Fate::kBlocked) return false;

  answer.started = true;
  answer.remaining -= size;
  answer.value += size;
  request.psn = request.psn + 1;
  if (last) pop();
  return true;
}

}  // namespace fabric::transport
