// The one clock of a run. CLOCK_MONOTONIC reads alike in every process and container of a machine.
#pragma once

#include <chrono>
#include <ctime>

namespace fabric {

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = std::chrono::nanoseconds;

inline timespec to_timespec(Duration duration) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(duration);
  return {seconds.count(), (duration - seconds).count()};
}

}  // namespace fabric
