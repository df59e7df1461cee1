// What the supervisor is told of processes that are not its children: their names, crashes
// and ends.
#pragma once

#include <sys/types.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/fd.h"
#include "command/launch/members.h"
#include "command/supervisor/outcome.h"
#include "shared/board/process_notice.h"

namespace fabric::supervisor {

// What a thread sent as it crashed.
struct CrashStack {
  board::ProcessNotice notice;
  std::string stack;
};

// How a process that had opened the device ended, if it did not crash.
struct ProgramEnd {
  int node = 0;
  pid_t pid = 0;
  int wait_status = 0;
};

class Roster {
 public:
  // Makes the pipe for notices in the run's directory.
  explicit Roster(const std::string& directory);

  // Readable when there are notices.
  int fd() const { return pipe_.get(); }
  void read_notices();

  // For a process that the supervisor has reaped itself.
  void add_crash(const launch::Member& process, int signal);

  // Each crash is given once.
  std::vector<Crash> take_crashes();

  // Likewise. An end is passed over unless the process has said that it opened the device.
  void add_end(pid_t pid, int wait_status);
  std::vector<ProgramEnd> take_ends();

  const std::vector<CrashStack>& crash_stacks() const { return crash_stacks_; }

  // Every process that has started a program there, living or not.
  std::set<pid_t> started_on(int node);

  // Of its program. The kernel's is cut to 15 characters.
  std::string name_of(const launch::Member& process) const;

 private:
  void take_notice(const board::ProcessNotice& notice);
  void read_stack(const board::ProcessNotice& notice);
  void add(Crash crash);
  void note_end(pid_t pid, int wait_status);

  Fd pipe_;
  std::map<pid_t, board::ProcessNotice> starts_;
  std::set<pid_t> dead_;  // a process may tell of its crash, and then its parent does
  std::vector<Crash> crashes_;
  std::map<pid_t, int> followed_;  // to their nodes
  std::vector<ProgramEnd> ends_;
  std::vector<CrashStack> crash_stacks_;
};

}  // namespace fabric::supervisor
