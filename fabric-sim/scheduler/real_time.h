#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

namespace fabric::scheduler {

// In place of Clock::now(), which reads the cycle counter: see prepare_self() in main.cc.
inline Instant real_time() {
  timespec time{};
  ::syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
  return Instant(std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec));
}

}  // namespace fabric::scheduler
