// What the scheduler of an --exact run publishes on the board, and the files that it uses.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/clock.h"

namespace fabric::schedule {

// The monotonic clock at the start of every such run.
inline constexpr Instant kOrigin{std::chrono::seconds(1000)};

struct State {
  std::atomic<Instant> now;
  std::atomic<std::uint64_t> hand_overs;
  std::atomic<std::uint64_t> digest;  // of the journal
  std::atomic<bool> escaped;          // something happened that the seed does not decide
  std::array<char, 1024> divergence;  // from the journal that is followed, in words
};

// In the run's directory, and in that of --out: a line for each hand-over.
inline constexpr const char* kJournalFile = "schedule.txt";
// In the run's directory: where the scheduler waits for gdb.
inline constexpr const char* kDebuggerSocket = "gdb";

}  // namespace fabric::schedule
