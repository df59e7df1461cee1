// Other threads and processes, as a standby deals with them. Nothing here allocates.
#pragma once

#include <sys/types.h>

#include <array>
#include <string_view>

#include "base/fd.h"
#include "base/owned_lock.h"

namespace fabric::engine {

// What /proc says of a thread at one moment.
class Task {
 public:
  static Fd open(pid_t id);
  explicit Task(const Fd& stat);

  // By a signal, or by a debugger.
  bool is_stopped() const { return state_ == 'T' || state_ == 't'; }
  bool is_stopped_by_signal() const { return state_ == 'T'; }
  bool lives_as(std::string_view name) const { return state_ != 'Z' && name == name_.data(); }

 private:
  char state_ = 0;
  std::array<char, 16> name_{};
};

// A program's thread can be stopped in the middle of the device's work. This runs that one thread
// on, with ptrace, until it gives the lock up, which is before it is back in the program. The
// caller must be waiting for the lock. A thread that a debugger has cannot be moved.
void let_stopped_holder_finish(const OwnedLock& lock);

}  // namespace fabric::engine
