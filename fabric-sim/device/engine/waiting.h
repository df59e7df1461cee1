// How to wait for a peer: by yielding, which is quick while cores are free, or by sleeping.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/clock.h"

namespace fabric::engine {

// On a crowded core a yield gives away a whole time slice, where a sleeper would be let back in at
// once. So each slow yield doubles the number of waits that sleep instead.
class Crowding {
 public:
  static constexpr Duration kSlow = std::chrono::microseconds(200);

  bool is_crowded() const { return sleeps_ > 0; }
  void on_sleep() { sleeps_ -= sleeps_ > 0 ? 1 : 0; }
  void on_yield(Duration taken) {
    if (taken < kSlow) {
      penalty_ -= penalty_ > 0 ? 1 : 0;
    } else {
      sleeps_ = penalty_ = std::min(2 * penalty_ + 1, kMostSleeps);
    }
  }

 private:
  static constexpr std::uint32_t kMostSleeps = 4095;

  std::uint32_t penalty_ = 0;
  std::uint32_t sleeps_ = 0;
};

// Whether the device's thread, out of work, waits a moment for more. Waking it takes tens of
// microseconds, so that pays in a long transfer, and under a stream of one-sided requests.
class BusyWait {
 public:
  static constexpr Duration kWait = std::chrono::microseconds(50);

  // At every look: how many one-sided requests have ever arrived.
  void observe(Instant now, std::uint64_t requests) {
    if (std::exchange(requests_, requests) == requests) return;
    streaming_ = now - std::exchange(last_request_, now) < 4 * kWait;
  }

  // `bytes` have passed since the thread woke, the last of them at `busy`.
  bool waits(Instant now, Instant busy, std::uint64_t bytes) const {
    return (bytes >= kBulk && now - busy < kWait) || (streaming_ && now - last_request_ < kWait);
  }

 private:
  static constexpr std::uint64_t kBulk = 16 << 10;

  std::uint64_t requests_ = 0;
  Instant last_request_;
  bool streaming_ = false;
};

}  // namespace fabric::engine
