#include "device/cm/connection.h"

#include <cassert>

#include "device/cm/manager.h"

namespace fabric::cm {

using wire::CmKind;
using wire::CmMessage;
using wire::RejectReason;

Connection::Connection(Manager& manager, const Route& route, const CmMessage& request, Owner& owner)
    : manager_(manager),
      owner_(&owner),
      route_(route),
      datagram_(request.kind == CmKind::kSidrReq),
      local_id_(manager.enrol(*this)),
      local_qp_(request.qp),
      ack_timeout_(request.ack_timeout),
      timer_(manager.timers(), [this] { on_timer(); }) {
  ask(State::kReqSent, addressed(request.kind, request));
}

Connection::Connection(Manager& manager, const Route& route, const CmMessage& request)
    : manager_(manager),
      route_(route),
      datagram_(request.kind == CmKind::kSidrReq),
      local_id_(manager.enrol(*this)),
      remote_id_(request.local_id),
      remote_qp_(request.qp),
      ack_timeout_(request.ack_timeout),
      state_(State::kReqReceived),
      timer_(manager.timers(), [this] { on_timer(); }) {
  manager_.index_remote(*this);
}

Connection::~Connection() {
  if (state_ == State::kReqSent && !datagram_) {
    send(refusal(RejectReason::kTimeout));
  } else if (!reject({.reason = RejectReason::kConsumer})) {
    disconnect();
  }
  manager_.withdraw(*this);
}

bool Connection::reply(const CmMessage& reply) {
  if (state_ != State::kReqReceived) return false;
  local_qp_ = reply.qp;
  if (datagram_) {
    send(addressed(CmKind::kSidrRep, reply));
    enter(State::kIdle);
  } else {
    ask(State::kRepSent, addressed(CmKind::kRep, reply));
  }
  return true;
}

bool Connection::confirm() {
  if (state_ != State::kRepReceived) return false;
  enter(State::kEstablished);
  send(addressed(CmKind::kRtu), ++rtus_);
  return true;
}

bool Connection::reject(const CmMessage& rejection) {
  if (state_ != State::kReqReceived && state_ != State::kRepSent && state_ != State::kRepReceived) {
    return false;
  }
  CmMessage message = addressed(datagram_ ? CmKind::kSidrRep : CmKind::kRej, rejection);
  if (datagram_) message.reason = wire::kSidrRejected;
  send(message);
  enter(State::kIdle);
  return true;
}

bool Connection::disconnect(CmMessage request) {
  if (state_ == State::kEstablished) {
    request.qp = remote_qp_;
    ask(State::kDreqSent, addressed(CmKind::kDreq, std::move(request)));
  } else if (state_ == State::kDreqReceived) {
    send(addressed(CmKind::kDrep));
    enter(State::kTimewait);
  } else {
    return false;
  }
  return true;
}

bool Connection::assume_established() {
  if (state_ != State::kRepSent) return false;
  enter(State::kEstablished);
  notify(Event::kEstablished);
  return true;
}

void Connection::receive(const CmMessage& message) {
  switch (message.kind) {
    case CmKind::kReq:
    case CmKind::kSidrReq: return on_duplicate_request(message);
    case CmKind::kRep: return on_rep(message);
    case CmKind::kRej: return on_rej(message);
    case CmKind::kDreq: return on_dreq(message);
    case CmKind::kMra: return on_mra();
    case CmKind::kRtu: assume_established(); return;
    case CmKind::kDrep:
      if (state_ != State::kDreqSent) return;
      enter(State::kTimewait);
      return notify(Event::kDisconnected);
    case CmKind::kSidrRep:
      if (state_ != State::kReqSent || !datagram_) return;
      enter(State::kIdle);
      return notify(Event::kReplied, &message);
  }
}

void Connection::on_duplicate_request(const CmMessage& request) {
  if (state_ != State::kReqReceived) return;
  datagram_ ? manager_.host().report_loss(route_, request) : send(addressed(CmKind::kMra));
}

void Connection::on_mra() {
  if (state_ != State::kReqSent && state_ != State::kRepSent) return;
  if (!std::exchange(extended_, true)) lost_ = false;
  note_loss();
}

void Connection::on_rep(const CmMessage& rep) {
  if (state_ == State::kEstablished) return send(addressed(CmKind::kRtu), ++rtus_);
  if (state_ == State::kRepReceived) return send(addressed(CmKind::kMra));
  if (state_ != State::kReqSent || datagram_) return manager_.host().report_loss(route_, rep);

  remote_id_ = rep.local_id;
  remote_qp_ = rep.qp;
  if (manager_.evict_stale(route_.remote, rep.qp)) {
    const CmMessage stale = refusal(RejectReason::kStaleConnection);
    send(stale);
    return on_rej(stale);
  }
  manager_.index_remote(*this);
  enter(State::kRepReceived);
  notify(Event::kReplied, &rep);
}

void Connection::on_rej(const CmMessage& rej) {
  if (state_ == State::kIdle || state_ >= State::kDreqReceived) return;
  enter(state_ >= State::kEstablished ? State::kTimewait : State::kIdle);
  rejected_ = true;
  notify(Event::kRejected, &rej);
}

void Connection::on_dreq(const CmMessage& dreq) {
  switch (state_) {
    case State::kRepSent:
    case State::kRepReceived:
    case State::kEstablished:
      enter(State::kDreqReceived);
      return notify(Event::kDisconnected, &dreq);
    case State::kDreqSent:  // Both ends hung up at once.
      enter(State::kDreqReceived);
      disconnect();
      return notify(Event::kDisconnected);
    case State::kTimewait: return send(addressed(CmKind::kDrep));
    // The first DREP is the program's to send, by disconnecting or destroying its end. After
    // timewait, Linux answers only once that end is destroyed.
    default: return manager_.host().report_loss(route_, dreq);
  }
}

std::optional<CmMessage> Connection::farewell() const {
  CmMessage message{.local_id = remote_id_, .remote_id = local_id_, .qp = local_qp_};
  switch (state_) {
    case State::kReqSent:
    case State::kRepReceived:
      message.kind = datagram_ ? CmKind::kSidrRep : CmKind::kRej;
      message.reason = datagram_ ? wire::kSidrRejected : RejectReason::kConsumer;
      return message;
    case State::kReqReceived:
    case State::kRepSent:
      message.kind = CmKind::kRej;
      message.reason = RejectReason::kTimeout;
      return message;
    case State::kEstablished: message.kind = CmKind::kDreq; return message;
    case State::kDreqSent: message.kind = CmKind::kDrep; return message;
    default: return std::nullopt;
  }
}

void Connection::note_loss() {
  if (question_ && !std::exchange(lost_, true)) {
    timer_.start_scaled(
        wire::timeout_duration(extended_ ? wire::kCmServiceTimeout : wire::kCmResponseTimeout));
  }
}

void Connection::on_timer() {
  if (state_ == State::kTimewait) {
    enter(State::kIdle);
    // rdma_cm passes this on only to a program that it has told of a disconnect.
    if (!rejected_) notify(Event::kTimewaitOver);
    return;
  }
  if (!lost_ || retries_++ < wire::kCmRetries) return repeat_question();
  const bool disconnecting = state_ == State::kDreqSent;
  enter(disconnecting ? State::kTimewait : State::kIdle);
  notify(disconnecting ? Event::kDisconnectTimedOut : Event::kUnreachable);
}

CmMessage Connection::addressed(CmKind kind, CmMessage body) const {
  body.kind = kind;
  body.local_id = local_id_;
  body.remote_id = remote_id_;
  return body;
}

CmMessage Connection::refusal(RejectReason reason) const {
  return addressed(CmKind::kRej, {.reason = reason});
}

void Connection::send(const CmMessage& message, std::uint32_t attempt) {
  manager_.host().send(route_, message, attempt);
}

void Connection::ask(State state, const CmMessage& question) {
  state_ = state;
  question_ = std::make_unique<CmMessage>(question);
  attempts_ = retries_ = 0;
  extended_ = false;
  repeat_question();
}

void Connection::repeat_question() {
  assert(question_ != nullptr);
  assert(state_ == State::kReqSent || state_ == State::kRepSent || state_ == State::kDreqSent);
  lost_ = false;
  timer_.start(wire::timeout_duration(wire::kCmResponseTimeout));
  if (!manager_.host().send(route_, *question_, ++attempts_)) note_loss();
}

void Connection::enter(State state) {
  state_ = state;
  question_.reset();
  timer_.stop();
  // Long enough for any packet of the old connection to have died.
  if (state == State::kTimewait) timer_.start_scaled(wire::timeout_duration(ack_timeout_));
}

void Connection::notify(Event event, const CmMessage* message) {
  if (owner_ != nullptr) owner_->on_event(event, message);
}

}  // namespace fabric::cm
