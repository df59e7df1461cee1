// What the running thread of an --exact run may do without stopping for the scheduler.
//
// A stop costs two switches of process. But most hand-overs leave the turn with the same thread,
// and the scheduler knows beforehand how many will. So it allows that many, the thread only lists
// them, and the scheduler reads the list at the next stop. The run is the same as if each had been
// a stop. One thread runs at a time, so nothing here needs a lock.
#pragma once

#include <array>
#include <cstdint>

namespace fabric::schedule {

// In hand-overs at calls. Any other kind ends the turn at once.
inline constexpr std::uint32_t kLongestTurn = 16;
// So many readings of the clock in a row are a wait for it, and so a hand-over.
inline constexpr std::uint64_t kReadingsInARow = 64;

struct Allowance {
  struct Call {
    const void* place;
    bool gives_work;
    std::uint8_t length;
    std::array<char, 46> name;
  };

  bool open;          // Otherwise the thread must stop for everything.
  bool woke_adapter;  // see base/unseen.h
  std::uint32_t allowed;
  std::uint32_t taken;
  std::uint64_t clock_readings;    // in a row
  const void* const* device_lock;  // as Request::kAdapter gave it
  std::array<Call, kLongestTurn> calls;
};

}  // namespace fabric::schedule
