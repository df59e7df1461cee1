// One thread's turn: until it gives way at a hand-over, blocks or ends.
#pragma once

#include "scheduler/hand_overs.h"

namespace fabric::scheduler {

class Turns {
 public:
  Turns(World& world, Preempter preempter, Debugger& debugger)
      : world_(world), hand_overs_(world, std::move(preempter), debugger), debugger_(debugger) {}

  void run(Task& task);

 private:
  // Each of these is true if the turn goes on.
  bool go_on(Task& task);
  bool examine(Task& task, Duration silence, Duration cpu_at_first);
  bool deal_with(Task& task, Stop stop);
  bool on_signal(Task& task, int signal);
  bool on_entry(Task& task);
  bool on_descriptor(Task& task);
  bool on_request(Task& task);
  bool on_clock(Task& task);
  bool on_exec(Task& task);
  bool on_birth(Task& task, bool vfork);
  bool hand_over(Task& task, std::string_view what) {
    hand_overs_.give_way(task, what);
    return false;
  }
  bool hand_over_and_call(Task& task);

  bool run_for(Task& task, Duration silence);
  long serve_supervisor(Task& task);

  World& world_;
  HandOvers hand_overs_;
  Debugger& debugger_;
};

}  // namespace fabric::scheduler
