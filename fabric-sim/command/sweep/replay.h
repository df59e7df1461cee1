// Repeats the faults that fired in a recorded run, each pinned to its place; or all of an exact
// run.
#pragma once

#include <optional>
#include <string>

#include "base/clock.h"
#include "command/launch/words.h"

namespace fabric::sweep {

struct ReplayRequest {
  std::string path;
  std::string out;
  std::string pcap;
  std::optional<Duration> timeout;  // in place of the recorded one
  int times = 1;
  int debugged_node = 0;
  launch::Words debugger_arguments;
};

// In the foreground. Returns the exit status of the first run to diverge, or else of the last.
int replay(const ReplayRequest& request);

}  // namespace fabric::sweep
