// A sweep: one clean run to find the fault points, then a run for each.
#pragma once

#include <optional>
#include <string>

#include "command/launch/options.h"
#include "command/sweep/points.h"

namespace fabric::sweep {

inline constexpr std::uint64_t kMostTrials = 1'000'000;
inline constexpr int kFound = 1;  // the exit status when there are findings

struct SweepRequest {
  launch::Options options;     // `out` is for the sweep's results
  std::optional<Areas> areas;  // kUsualAreas if absent
  std::uint64_t each = 8;
  std::uint64_t random = 0;  // how many random sets of faults to try instead
  std::uint64_t schedules =
      0;  // how many to try with each; with no faults unless they are asked for
  Shard shard;
  int jobs = 0;  // zero leaves it to us
  std::optional<Duration> budget;
  bool no_check = false;
  bool all_leaks = false;  // those of a process that fails too
  bool resume = false;
  bool list = false;  // print the trials, and run none
};

// Prints the findings, and returns the exit status. Throws launch::Refusal.
int sweep(const SweepRequest& asked);

}  // namespace fabric::sweep
