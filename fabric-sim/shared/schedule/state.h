// What the scheduler of an --exact run publishes on the board, and the files that it uses.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "base/clock.h"
#include "shared/schedule/allowance.h"

namespace fabric::schedule {

// The monotonic clock at the start of every such run.
inline constexpr Instant kOrigin{std::chrono::seconds(1000)};

// What a hand-over takes. Computing takes nothing.
inline constexpr Duration kTick = std::chrono::microseconds(1);

// Two readings differ, so that a program can divide by the time between them.
inline Duration clock_reading(Instant now, std::uint64_t earlier_readings) {
  return now.time_since_epoch() + std::min(Duration(earlier_readings), kTick - Duration(1));
}

struct State {
  std::atomic<Instant> now;
  std::atomic<std::uint64_t> hand_overs;
  std::atomic<std::uint64_t> digest;  // of the journal
  std::atomic<bool> escaped;          // something happened that the seed does not decide
  std::array<char, 1024> divergence;  // from the journal that is followed, in words
  Allowance allowance;
};

// In the run's directory, and in that of --out: a line for each hand-over.
inline constexpr const char* kJournalFile = "schedule.txt";
// In the run's directory: where the scheduler waits for gdb.
inline constexpr const char* kDebuggerSocket = "gdb";

}  // namespace fabric::schedule
