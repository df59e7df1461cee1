// Repeats the faults that fired in a recorded run, each pinned to its place.
#pragma once

#include <optional>
#include <string>

#include "base/clock.h"

namespace fabric::sweep {

struct ReplayRequest {
  std::string path;
  std::string out;
  std::string pcap;
  std::optional<Duration> timeout;  // in place of the recorded one
  int times = 1;
};

// In the foreground. Returns the exit status of the first run to diverge, or else of the last.
int replay(const ReplayRequest& request);

}  // namespace fabric::sweep
