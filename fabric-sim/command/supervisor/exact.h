// Putting an --exact run under the scheduler, which is a program of its own.
#pragma once

#include <sys/types.h>

#include <string>

#include "base/fd.h"
#include "command/launch/options.h"

namespace fabric::supervisor {

// Throws launch::Refusal if a run with these options cannot be exact.
void check_exactness(const launch::Options& options);

// Started by the supervisor's parent, since it must outlive the supervisor, and be none of the
// run's processes.
class SchedulerProcess {
 public:
  SchedulerProcess(const launch::Options& options, const std::string& directory);
  SchedulerProcess(const SchedulerProcess&) = delete;
  ~SchedulerProcess();  // Once the supervisor has gone.

  int socket() const { return socket_.get(); }

  // In the supervisor, when it has made the board and has no other thread. From then on it is
  // scheduled, and so is all that it starts. Throws std::runtime_error.
  void join() const;

 private:
  Fd socket_;
  pid_t pid_ = 0;
};

}  // namespace fabric::supervisor
