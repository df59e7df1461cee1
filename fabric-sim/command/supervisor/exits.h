// Records how the processes of a run end, in the trace and the outcome, and ends those that are
// left.
#pragma once

#include <string>
#include <vector>

#include "command/supervisor/processes.h"
#include "command/supervisor/roles.h"
#include "shared/board/run.h"

namespace fabric::supervisor {

class Exits {
 public:
  Exits(const board::Run& run, Processes& processes, Roles& roles, Outcome& outcome)
      : run_(run), processes_(processes), roles_(roles), outcome_(outcome) {}

  // Those that have ended since the last call.
  void collect();

  // `at_work` says, for the summary, that they were not idle.
  void stop_processes(bool at_work);

 private:
  void name_stopped(const std::vector<launch::Member>& stopped, bool at_work);
  void note(const std::string& text);
  void note_crash(const Crash& crash);
  void note_end(const ProgramEnd& end);
  void note_exits();

  const board::Run& run_;
  Processes& processes_;
  Roles& roles_;
  Outcome& outcome_;
};

}  // namespace fabric::supervisor
