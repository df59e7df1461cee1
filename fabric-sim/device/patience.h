// Whether the device's thread, having run out of work, waits a moment for more before it sleeps.
//
// Waking it takes tens of microseconds, so waiting pays in a long transfer, and under a stream of
// one-sided requests. It waits by yielding. On a busy core that gives away a whole time slice,
// where a sleeper would have been let in at once; so each slow yield doubles the waits it skips.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/clock.h"

namespace fabric::device {

class Patience {
 public:
  static constexpr Duration kWait = std::chrono::microseconds(50);

  void on_wakeup() { skips_ -= skips_ > 0 ? 1 : 0; }

  // At every look: how many one-sided requests have ever arrived.
  void observe(Instant now, std::uint64_t requests) {
    if (std::exchange(requests_, requests) == requests) return;
    streaming_ = now - std::exchange(last_request_, now) < kSlow;
  }

  // `bytes` have passed since the thread woke, the last of them at `busy`.
  bool waits(Instant now, Instant busy, std::uint64_t bytes) const {
    if (skips_ > 0) return false;
    return (bytes >= kBulk && now - busy < kWait) || (streaming_ && now - last_request_ < kWait);
  }

  void on_yield(Duration taken) {
    if (taken < kSlow) {
      penalty_ -= penalty_ > 0 ? 1 : 0;
    } else {
      skips_ = penalty_ = std::min(2 * penalty_ + 1, kMostSkips);
    }
  }

 private:
  static constexpr Duration kSlow = 4 * kWait;
  static constexpr std::uint64_t kBulk = 16 << 10;
  static constexpr std::uint32_t kMostSkips = 4095;

  std::uint64_t requests_ = 0;
  Instant last_request_;
  bool streaming_ = false;
  std::uint32_t penalty_ = 0;
  std::uint32_t skips_ = 0;
};

}  // namespace fabric::device
