// What happens at a hand-over: its line in the journal, its tick of the clock, and whether the
// thread keeps its turn, gives way, or is preempted.
#pragma once

#include "scheduler/debugger.h"
#include "scheduler/preempter.h"
#include "scheduler/world.h"

namespace fabric::scheduler {

class HandOvers {
 public:
  HandOvers(World& world, Preempter preempter, Debugger& debugger)
      : world_(world), preempter_(std::move(preempter)), debugger_(debugger) {}

  void begin_turn() { calls_in_turn_ = 0; }
  // Before a library's call or a lock. True if the turn goes on.
  bool at_call(Task& task, std::string_view what, Address place);
  // Anywhere else.
  void give_way(Task& task, std::string_view what);

  // Before the task runs its own code: see shared/schedule/allowance.h.
  void grant_allowance(const Task& task);
  // Once it has come to a stop that does not depend on real time: counts what it has taken.
  void settle_allowance(Task& task);
  // Grows whenever the task uses it.
  std::uint64_t allowance_used() const {
    return allowance_.taken * schedule::kReadingsInARow + allowance_.clock_readings;
  }

  // Those that the task has woken unseen (base/unseen.h) join the line. Only where it would stop
  // with any allowance and any output, or their order would depend on those.
  void take_woken_adapters();

 private:
  Duration count(Task& task, Instant time, std::string_view what, Address place);
  void end_turn(Task& task, std::string_view what, Duration preemption);

  World& world_;
  Preempter preempter_;
  Debugger& debugger_;
  schedule::Allowance& allowance_ = world_.run.board().schedule().allowance;
  Instant granted_at_;
  std::uint32_t calls_in_turn_ = 0;
};

}  // namespace fabric::scheduler
