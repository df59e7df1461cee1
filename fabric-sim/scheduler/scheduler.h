// Runs the threads of an --exact run one at a time, on one clock. docs/exact.md says what that
// promises.
//
// The scheduler is a process that traces all the others, and stops a thread at the system calls of
// system_calls.h. Most of those are hand-overs (hand_overs.h): the thread goes to the back of a
// line, and the one at the front gets a turn. Only a preemption (preempter.h) departs from that
// order, so the list of preemptions is the whole of a schedule, and can be shrunk. When nobody can
// run, the clock jumps to the next timer.
//
// The supervisor is traced too, so that it starts roles and kills nodes at points that repeat. It
// goes before all others, takes no time, and is not in the journal.
#pragma once

#include "scheduler/turn.h"

namespace fabric::scheduler {

struct Orders {
  std::optional<std::vector<schedule::Preemption>> preemptions;
  std::string followed;  // the path of a journal
  int debugged_node = 0;
  Duration timeout{};  // zero for none
};

class Scheduler {
 public:
  // Throws std::runtime_error.
  Scheduler(const board::Run& run, pid_t supervisor, const Orders& orders);

  // Until the supervisor has ended.
  void run();

 private:
  Task* next_in_line();
  void fire_timers();
  bool wake_spinners(Task::News least);
  void pass_time();
  void mind_real_time();

  std::uint64_t debugged_from_;  // first, since it can be refused
  World world_;
  Debugger debugger_;
  Turns turns_;
  Duration timeout_;
  Instant heeded_signals_;
  Instant real_end_ = kNever;
  std::uint64_t traced_ = 0;  // bytes
  Instant looked_at_;         // all who are blocked
  bool told_of_idleness_ = false;
  bool ran_since_look_ = true;
};

}  // namespace fabric::scheduler
