// A run's private directory, $FABRIC_RUN: how it is made, found from outside, and removed.
#pragma once

#include <string>
#include <vector>

#include "base/fd.h"

namespace fabric::run {

// The directory is locked while its run lives, so one that can be locked was left by a dead run.
class Directory {
 public:
  // Also removes what this user's dead runs left behind.
  Directory();
  Directory(const Directory&) = delete;
  Directory& operator=(const Directory&) = delete;
  ~Directory();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  Fd lock_;
};

// The directories of this user's live runs.
std::vector<std::string> live_runs();

// The directory of the run that a command means: the one named (by --run, as its id or its path),
// else $FABRIC_RUN, else this user's only live run. Throws Refusal, which lists the candidates.
std::string find_run(const std::string& name = "");

}  // namespace fabric::run
