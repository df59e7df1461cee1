// What the threads of another process are doing, as /proc shows it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "base/clock.h"

namespace fabric::launch {

// A wait for time alone, as in sleep(), and for no descriptor or lock.
struct Sleep {
  Duration longest{};        // it ends within this; /proc does not say when it began
  bool to_deadline = false;  // it was given a time of the clock, and not a length
};

struct Thread {
  bool busy = false;  // running, or wanting to
  bool ours = false;  // started by one of our libraries
  std::optional<Sleep> sleep;
};

// None once it has ended. A sleep is seen only where a debugger would be allowed to look.
std::vector<Thread> threads_of(pid_t pid);

}  // namespace fabric::launch
