// A thread that blocks in a DAT call, for tests of what wakes it.
#pragma once

#include <atomic>
#include <thread>

#include "harness/objects.h"

namespace conformance {

class Sleeper {
 public:
  // Returns once the thread is asleep in `wait`, which makes its own checks when it wakes.
  explicit Sleeper(std::function<void()> wait, Where where = {});
  ~Sleeper() { wakes(where_); }

  void wakes(Where where = {});
  void sleeps_on(Where where = {}) const;
  // Runs a handler in the thread, one that does not ask for calls to be restarted.
  void interrupt(Where where = {});

 private:
  Where where_;
  std::atomic<pid_t> id_ = 0;
  std::atomic<bool> done_ = false;
  std::thread thread_;
};

// Waits with no timeout, and drops the event.
Result wait_for_ever(DAT_EVD_HANDLE evd, DAT_COUNT threshold = 1, Where where = {});

}  // namespace conformance
