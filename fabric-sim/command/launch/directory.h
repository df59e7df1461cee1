// A run's private directory, $FABRIC_RUN: how it is made, found from outside, and removed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"

namespace fabric::launch {

// The directory is locked while its run lives, so one that can be locked was left by a dead run.
class Directory {
 public:
  // Also removes what this user's dead runs left behind. `description` tells it from other runs.
  explicit Directory(const std::string& description);
  Directory(const Directory&) = delete;
  Directory& operator=(const Directory&) = delete;
  ~Directory();

  const std::string& path() const { return path_; }
  int lock() const { return lock_.get(); }

  // What the destructor does, for a forked process that will not reach it.
  void remove();

 private:
  std::string path_;
  Fd lock_;
};

// The short name of a run.
std::string run_id(const std::string& directory);

// Whether LD_PRELOAD, PATH, dat.conf and a container's mount option can all hold this path.
bool is_plain_path(std::string_view path);

// The directories of this user's live runs.
std::vector<std::string> live_runs();

// The directory of the run that a command means: the one named (by --run, as its id or its path),
// else $FABRIC_RUN, else this user's only live run. Throws Refusal, which lists the candidates.
std::string find_run(const std::string& name = "");

}  // namespace fabric::launch
