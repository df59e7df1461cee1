// A consumer notification object: one place to wait for any of several EVDs.
#pragma once

#include <list>
#include <optional>

#include "core/object.h"
#include "core/waiter.h"

namespace daplrxe::core {

class Evd;

class Cno final : public Object {
 public:
  static constexpr Kind kKind = Kind::kCno;

  struct WithDescriptor {};

  // An agent whose function is null is none.
  Cno(Ia& ia, const AgentCall& agent);
  Cno(Ia& ia, WithDescriptor);
  void retire(Lock& lock) override;

  AgentCall agent() const { return agent_.empty() ? AgentCall{} : agent_.front(); }
  void set_agent(const AgentCall& agent);
  std::optional<int> descriptor() const;

  // Whether the consumer may be waiting for it somewhere outside the provider.
  bool has_proxy() const { return !agent_.empty() || bell_; }

  void on_evd_attached() { ++evds_; }
  void on_evd_detached(const Evd& evd);
  void on_evd_freed();
  // The EVD is about to go. If the pending trigger names it, another with events takes its place.
  void forget(const Evd& evd);
  void trigger(const Evd& evd);

  Status wait(Lock& lock, uint32_t timeout, Slot*& evd);

  // Wakes every waiter and the agent, naming no EVD.
  void dismiss(Status outcome);

 private:
  struct Sleeper : Waiter {
    Slot* evd = nullptr;
  };

  void call_agent(Slot* evd);

  std::list<AgentCall> agent_;  // At most one, in a node that can be scheduled without allocating.
  std::optional<Bell> bell_;
  Line<Sleeper> sleepers_;
  Weak<Evd> trigger_{};
  int evds_ = 0;
};

}  // namespace daplrxe::core
