// The one clock of a run. CLOCK_MONOTONIC reads alike in every process and container of a machine.
#pragma once

#include <chrono>

namespace fabric {

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = std::chrono::nanoseconds;

}  // namespace fabric
