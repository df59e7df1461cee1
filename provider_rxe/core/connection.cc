// How a connection, or an attempt at one, ends.
//
// Every ending goes through close(), and the first cause decides the event. That stops the QP and
// tells the peer. advance_closing() then waits until the device has returned all work and, after a
// graceful disconnect, until the peer has answered. If the timer runs out first, the QP is
// destroyed, so that it can touch no buffer again, and its work is flushed in software.
#include "core/connection.h"

#include <cassert>
#include <new>

#include "core/ep.h"
#include "core/hints.h"
#include "core/srq.h"
#include "verbs/log.h"

namespace daplrxe::core {

Status Connection::wrong_state() const {
  const auto either = [&](Subtype configured, Subtype unconfigured) {
    return bad_state(ep_.config().can_connect() ? configured : unconfigured);
  };
  switch (state_) {
    case EpState::kUnconnected: return either(Subtype::kEpUnconnected, Subtype::kEpUnconfigured);
    case EpState::kReserved: return either(Subtype::kEpReserved, Subtype::kEpUnconfiguredReserved);
    case EpState::kPassivePending:
      return either(Subtype::kEpPassivePending, Subtype::kEpUnconfiguredPassive);
    case EpState::kTentativePending:
      return either(Subtype::kEpTentativePending, Subtype::kEpUnconfiguredTentative);
    case EpState::kActivePending: return bad_state(Subtype::kEpActivePending);
    case EpState::kConnected: return bad_state(Subtype::kEpConnected);
    case EpState::kDisconnectPending: return bad_state(Subtype::kEpDisconnectPending);
    case EpState::kCompletionPending: return bad_state(Subtype::kEpCompletionPending);
    default: return bad_state(Subtype::kEpDisconnected);
  }
}

Connection::Connection(Ep& ep) : ep_(ep), timer_(ep.ia().progress(), [this] { on_timer(); }) {}

bool Connection::is_iwarp() const { return ep_.ia().device().is_iwarp(); }

void Connection::post_event(EventNumber number) {
  log(Log::kConnection, "EP %p: event %#x", ep_.handle(), static_cast<unsigned>(number));
  Event event{.number = number, .subject = Weak<Object>::to(ep_)};
  if (number == EventNumber::kEstablished || number == EventNumber::kPeerRejected) {
    event.pointer = received_.pointer();
    event.length = static_cast<uint32_t>(received_.size());
  }
  ep_.config().connect_evd->post(event);
}

void Connection::on_link_event(verbs::CmEvent& event) {
  if (phase_ == Phase::kResolving || phase_ == Phase::kRequested) {
    try {
      return on_setup_event(event);
    } catch (const verbs::Error&) {
    } catch (const std::bad_alloc&) {
    }
    return fail();
  }
  const bool disconnected = event.type == RDMA_CM_EVENT_DISCONNECTED;
  if (event.type == RDMA_CM_EVENT_ESTABLISHED || disconnected) {
    // Only a peer that was connected can disconnect: its confirmation was lost.
    if (phase_ == Phase::kAccepted) establish();
    if (!disconnected) return;
  }
  if (phase_ == Phase::kClosing) {
    // On iWARP, what drained the requests may have been a reset.
    if (awaits_answer_ && is_iwarp() && event.status == -ECONNRESET)
      outcome_ = EventNumber::kBroken;
    if (std::exchange(awaits_answer_, false) && event.status == -ETIMEDOUT) {
      ep_.ia().raise(EventNumber::kAsyncTimedOut, ep_, Reason::kTransferTimeout);
    }
    return advance_closing();
  }
  if (phase_ == Phase::kIdle) return;
  // Soft-RoCE fails the target of a bad access without a word; its state is the only sign. On iWARP
  // every QP has stopped by now, and the event itself tells a reset from a close.
  if (!disconnected || (is_iwarp() ? event.status != 0 : ep_.transfers().has_failed_silently())) {
    return fail();
  }
  close(EventNumber::kDisconnected);
}

// On iWARP an orderly close stops it too. An event is on its way, and will say which this is.
DAPLRXE_RARE void Connection::on_qp_stopped() { is_iwarp() ? ep_.transfers().stop(true) : fail(); }

void Connection::disconnect(bool graceful) {
  if (phase_ == Phase::kIdle) {
    if (state_ != EpState::kDisconnected) throw wrong_state();
    return;
  }
  ep_.counters().count(EpCounter::kDisconnect);
  ep_.ia().progress().hurry();
  if (!graceful || !was_established_) {
    state_ = EpState::kDisconnected;
    awaits_answer_ = false;
    close(EventNumber::kDisconnected);
  } else if (state_ == EpState::kConnected) {
    state_ = EpState::kDisconnectPending;
    if (phase_ == Phase::kEstablished) phase_ = Phase::kDraining;  // Or the peer hung up first.
  }
  advance();
  ep_.ia().completions().reap();
}

DAPLRXE_RARE void Connection::fail() {
  close(phase_ < Phase::kAccepted    ? EventNumber::kNonPeerRejected
        : phase_ == Phase::kAccepted ? EventNumber::kAcceptError
                                     : EventNumber::kBroken);
}

void Connection::close(EventNumber outcome, bool awaits_answer) {
  if (phase_ == Phase::kIdle || phase_ == Phase::kClosing) return;
  phase_ = Phase::kClosing;
  outcome_ = outcome;
  // On iWARP, stopping the QP resets the connection, and what TCP has yet to deliver is lost.
  if (!is_iwarp()) ep_.transfers().stop();
  // Destroying the id ends an attempt, whatever stage it has reached.
  if (!was_established_ || ep_.ia().has_failed() || !link_->hang_up()) link_.reset();
  awaits_answer_ = awaits_answer && link_ != nullptr && link_->awaits_answer();
  if (is_iwarp()) ep_.transfers().stop(awaits_answer_);

  const Deadline now = Clock::now();
  closing_deadline_ = now + ep_.ia().settings().disconnect_timeout;
  const bool shared = ep_.transfers().may_hold_shared_buffers();
  timer_.start(shared ? now + ep_.ia().last_wqe_patience() : closing_deadline_);
  take_deferred();
  advance();
}

// A message arrived before the attempt was given up, and its sender has been told so.
void Connection::establish_in_hindsight() {
  was_established_ = true;
  if (outcome_ != EventNumber::kDisconnected) outcome_ = EventNumber::kBroken;
  if (state_ != EpState::kDisconnected) state_ = EpState::kConnected;
  post_event(EventNumber::kEstablished);
}

DAPLRXE_RARE void Connection::advance_closing() {
  assert(phase_ == Phase::kDraining || phase_ == Phase::kClosing);
  const Transfers& transfers = ep_.transfers();
  if (phase_ == Phase::kDraining) {
    if (transfers.requests_are_idle()) close(EventNumber::kDisconnected, true);
  } else if (transfers.is_quiet() && !awaits_answer_ && !transfers.may_hold_shared_buffers()) {
    finish_closing();
  }
}

void Connection::finish_closing() {
  assert(phase_ == Phase::kClosing && !ep_.transfers().may_hold_shared_buffers());
  timer_.cancel();
  link_.reset();
  phase_ = Phase::kIdle;
  state_ = EpState::kDisconnected;
  ep_.transfers().flush();
  post_event(outcome_);
  if (was_established_ && ep_.srq() != nullptr) report_qp_dead();
}

void Connection::on_timer() {
  assert(phase_ == Phase::kResolving || phase_ == Phase::kRequested || phase_ == Phase::kClosing);
  if (phase_ != Phase::kClosing) return close(EventNumber::kTimedOut);
  if (ep_.transfers().may_hold_shared_buffers()) return end_shared_receives(false);
  log(Log::kWarning, "EP %p: gave up waiting for %s", ep_.handle(),
      awaits_answer_ ? "the peer to answer a disconnect" : "the device to flush");
  ep_.ia().raise(EventNumber::kAsyncTimedOut, ep_, Reason::kTransferTimeout);
  if (ep_.srq() != nullptr && !ep_.transfers().is_quiet()) {
    // A QP that does not flush also keeps any shared buffer that it had taken.
    ep_.ia().raise(EventNumber::kAsyncTimedOut, *ep_.srq(), Reason::kTransferTimeout);
  }
  on_completions_lost();
}

DAPLRXE_RARE void Connection::on_late_post() {
  if (phase_ == Phase::kIdle && state_ == EpState::kDisconnected) ep_.transfers().flush();
}

void Connection::report_qp_dead() {
  if (std::exchange(reported_qp_dead_, true)) return;
  ep_.ia().raise(EventNumber::kAsyncEpBroken, ep_, Reason::kOther);
}

void Connection::on_qp_error() {
  on_peer_heard();
  report_qp_dead();
  ep_.transfers().stop();  // Even without a connection: the QP is no use for the next.
  fail();
}

void Connection::end_shared_receives(bool heard) {
  ep_.transfers().end_shared_receives(heard);
  if (phase_ != Phase::kClosing) return on_qp_stopped();
  timer_.start(closing_deadline_);
  advance_closing();
}

void Connection::on_completions_lost() {
  ep_.transfers().write_off();
  fail();
  if (phase_ == Phase::kClosing) finish_closing();
}

void Connection::reset() {
  if (state_ == EpState::kUnconnected) return;
  if (state_ != EpState::kDisconnected) throw wrong_state();
  ep_.transfers().await_shared_buffers();
  on_completions_lost();
  assert(phase_ == Phase::kIdle && link_ == nullptr);
  ep_.transfers().discard();
  state_ = EpState::kUnconnected;
  was_established_ = reported_qp_dead_ = false;
  peer_ = {};
  local_qualifier_ = 0;
  received_ = {};
}

void Connection::tell_peer() {
  if (phase_ == Phase::kEstablished || phase_ == Phase::kDraining) link_->hang_up();
}

void Connection::abandon() {
  tell_peer();
  link_.reset();
  timer_.cancel();
  if (std::exchange(phase_, Phase::kIdle) != Phase::kIdle) state_ = EpState::kDisconnected;
  if (ep_.srq() != nullptr) take_deferred();  // The SRQ must learn of its buffers.
}

}  // namespace daplrxe::core
