// What is written to a pseudo-terminal reaches its master by a kernel thread, after the call. MPI
// launchers give one to each rank, so the run must wait for that.
#pragma once

#include "scheduler/tasks.h"

namespace fabric::scheduler {

class TerminalOutput {
 public:
  // At the entry of a write. Nothing unless that is to a terminal whose master the run has.
  static std::optional<TerminalOutput> of_call(Tasks& tasks, const Task& writer);

  // Whether that task's call reads the master.
  bool is_read_by(const Task& task) const;

  // At the write's exit.
  void await(const Task& writer) const;

 private:
  TerminalOutput(unsigned terminal, Fd master)
      : terminal_(terminal), master_(std::move(master)), before_(unread()) {}
  long unread() const;

  unsigned terminal_;
  Fd master_;
  long before_;
};

}  // namespace fabric::scheduler
