// A program that a back end keeps running, and that must not outlive its owner.
#pragma once

#include <sys/types.h>

#include <optional>

#include "base/clock.h"
#include "base/fd.h"
#include "command/launch/process.h"

namespace fabric::backends {

// Thrown by the waits below when their `stop` descriptor becomes readable.
struct Stopped {};

// Waits for poll() events on `fd`. False at the deadline. A `stop` of -1 is never readable.
bool await(int fd, short events, int stop, Instant deadline = Instant::max());

// The time left, as poll() takes it.
int poll_timeout(Instant deadline);

// It has a process group of its own, so Ctrl-C reaches it only through us.
class Child {
 public:
  explicit Child(launch::Launch launch);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();  // kills the group

  // Its exit status; nothing at the deadline.
  std::optional<int> wait(int stop, Instant deadline = Instant::max());

 private:
  pid_t pid_;
  std::optional<int> status_;
};

}  // namespace fabric::backends
