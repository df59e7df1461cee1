// Reduces the faults of a recorded run to the fewest that keep its failure.
#pragma once

#include <optional>
#include <string>

#include "base/clock.h"

namespace fabric::sweep {

struct ShrinkRequest {
  std::string path;
  std::string out;
  std::string seen;                 // an event; if given, seeing it is the failure
  std::optional<Duration> timeout;  // in place of the recorded one
  int trials = 3;
};

// Prints the command that shows the failure, and returns the exit status. Throws launch::Refusal.
int shrink(const ShrinkRequest& asked);

}  // namespace fabric::sweep
