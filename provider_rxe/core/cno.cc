// A trigger goes to one waiter, or stays until one comes.
#include "core/cno.h"

#include <cassert>

#include "core/evd.h"
#include "core/hints.h"
#include "core/ia.h"

namespace daplrxe::core {

Cno::Cno(Ia& ia, const AgentCall& agent) : Object(kKind, ia) { set_agent(agent); }

Cno::Cno(Ia& ia, WithDescriptor) : Object(kKind, ia), bell_(std::in_place) {
  ia.progress().hurry();
}

void Cno::retire(Lock&) {
  if (evds_ > 0 || !sleepers_.empty()) throw bad_state(Subtype::kCnoInUse);
}

void Cno::set_agent(const AgentCall& agent) {
  agent_ = std::list<AgentCall>(agent.function != nullptr ? 1 : 0, agent);
  if (has_proxy()) ia().progress().hurry();
}

std::optional<int> Cno::descriptor() const {
  return bell_ ? std::optional(bell_->fd()) : std::nullopt;
}

void Cno::call_agent(Slot* evd) {
  if (agent_.empty()) return;
  agent_.front().evd = evd;
  ia().adapter().schedule(agent_);
}

void Cno::on_evd_detached(const Evd& evd) {
  assert(evds_ > 0);
  --evds_;
  forget(evd);
}

void Cno::on_evd_freed() {
  if (--evds_ == 0) dismiss(kSuccess);
}

void Cno::forget(const Evd& evd) {
  if (trigger_.get() != &evd) return;
  trigger_ = {};
  if (bell_) bell_->silence();
  ia().for_each<Evd>([&](Evd& other) {
    if (&other != &evd && other.cno() == this) other.announce();
  });
}

DAPLRXE_RARE void Cno::trigger(const Evd& evd) {
  assert(evd.cno() == this && evd.enabled());
  if (trigger_.get() == nullptr) call_agent(evd.handle());
  if (Sleeper* sleeper = sleepers_.first_unfinished()) {
    sleeper->evd = evd.handle();
    return sleeper->finish(kSuccess);
  }
  trigger_ = Weak<Evd>::to(evd);
  if (bell_) bell_->ring();
}

Status Cno::wait(Lock& lock, uint32_t timeout, Slot*& evd) {
  if (trigger_.get() == nullptr) ia().progress().poll();
  if (bell_) bell_->silence();
  evd = handle_of(std::exchange(trigger_, {}).get());
  if (evd != nullptr) return kSuccess;
  if (timeout == 0) return {Type::kQueueEmpty};

  Sleeper sleeper;
  const Line<Sleeper>::Place place(sleepers_, sleeper);
  const Status status = ia().progress().await(sleeper, lock, timeout, true);
  evd = sleeper.evd;
  return status.type == Type::kTimeoutExpired ? Status{Type::kQueueEmpty} : status;
}

void Cno::dismiss(Status outcome) {
  call_agent(nullptr);
  while (Sleeper* sleeper = sleepers_.first_unfinished()) sleeper->finish(outcome);
}

}  // namespace daplrxe::core
