#pragma once

#include <sys/types.h>

#include <optional>

#include "base/clock.h"

namespace fabric {

// What all the threads of a process have used. Nothing once it has ended.
inline std::optional<Duration> processor_time(pid_t process) {
  clockid_t clock{};
  timespec used{};
  if (::clock_getcpuclockid(process, &clock) != 0 || ::clock_gettime(clock, &used) != 0) return {};
  return std::chrono::seconds(used.tv_sec) + Duration(used.tv_nsec);
}

}  // namespace fabric
