// For unit tests: a clock that moves only when told to.
#pragma once

#include <algorithm>

#include "base/timer.h"

namespace fabric {

class VirtualClock : public TimerQueue {
 public:
  Instant now() const override { return now_; }

  // Jumps to the next deadline and fires it. False when no timer runs.
  bool advance() {
    const auto next = earliest();
    if (!next) return false;
    now_ = std::max(now_, *next);
    fire_due();
    return true;
  }

 private:
  Instant now_{};
};

}  // namespace fabric
