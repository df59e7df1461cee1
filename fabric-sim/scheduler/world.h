// What the parts of the scheduler have in common.
#pragma once

#include "scheduler/descriptors.h"
#include "scheduler/journal.h"
#include "scheduler/tasks.h"
#include "scheduler/timers.h"

namespace fabric::scheduler {

struct World {
  // Throws std::runtime_error.
  World(const board::Run& joined, pid_t supervisor, const std::string& followed);

  // Whether it could be chosen once its time has come. A rule's pause leaves the adapter at work.
  bool may_run(const Task& task) const;
  // When a thread of the nodes can next run, unless something wakes one sooner.
  Instant next_event();
  bool waits_for_outside();
  // Only the supervisor's first thread could make anything happen.
  bool is_idle();

  // A thread has done something that those who poll may be looking for.
  void note_work();
  // Memory may have changed, or a signal come, for those who spin.
  void tell_spinners(const Process* near = nullptr);

  const board::Run& run;
  Journal journal;
  Tasks tasks;
  Descriptors descriptors;
  VirtualTime time;
  Timers timers;
  bool has_tcp = false;
  bool wrote_file = false;  // perhaps one that the supervisor watches
};

}  // namespace fabric::scheduler
