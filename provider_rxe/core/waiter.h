// The ways a thread sleeps and is woken.
//
// Sleeps are bare system calls. Unlike a condition variable they return when a signal is handled,
// which DAT reports, and unlike libc's wrappers they are not cancellation points.
#pragma once

#include <poll.h>

#include <atomic>
#include <chrono>
#include <span>

#include "core/adapter.h"
#include "core/status.h"

namespace daplrxe::core {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
constexpr Deadline kNever = Deadline::max();

// DAT's timeouts are microseconds.
constexpr uint32_t kInfiniteTimeout = UINT32_MAX;
Deadline deadline_after(uint32_t timeout);

// A descriptor that is readable from ring() until silence().
class Bell {
 public:
  Bell();
  Bell(const Bell&) = delete;
  ~Bell();

  int fd() const { return fd_; }
  void ring();
  void silence();

 private:
  int fd_;
  bool rung_ = false;
};

enum class Wakeup { kOrdinary, kSignal };

// Sleeps, with the lock released, until a descriptor is ready.
Wakeup poll_until(std::span<pollfd> fds, Deadline deadline);

// One consumer thread inside dat_evd_wait or dat_cno_wait. It lives on that thread's stack, and is
// touched only under the lock.
class Waiter {
 public:
  bool finished() const { return finished_; }
  Status outcome() const { return outcome_; }

  // Ends the wait. A later outcome replaces one that the thread has not yet seen.
  void finish(Status outcome);

  // Makes the thread look around again.
  void rouse();

  Wakeup sleep(Lock& lock, Deadline deadline);

  // As sleep(), but also until `fd` is readable.
  Wakeup sleep_on(int fd, Bell& bell, Lock& lock, Deadline deadline);

 private:
  bool finished_ = false;
  Status outcome_;
  std::atomic<uint32_t> asleep_{0};
  Bell* bell_ = nullptr;
};

// Waiters in order of arrival, linked through their own stacks.
template <class T>
class Line {
 public:
  class Place {
   public:
    Place(Line& line, T& member) : line_(line), member_(member) { *line_.link_to(nullptr) = this; }
    Place(const Place&) = delete;
    ~Place() { *line_.link_to(this) = next_; }

   private:
    friend class Line;
    Line& line_;
    T& member_;
    Place* next_ = nullptr;
  };

  bool empty() const { return first_ == nullptr; }

  // The first member whose wait is not over, or null.
  T* first_unfinished() const {
    for (const Place* place = first_; place != nullptr; place = place->next_) {
      if (!place->member_.finished()) return &place->member_;
    }
    return nullptr;
  }

 private:
  Place** link_to(const Place* place) {
    Place** link = &first_;
    while (*link != place) link = &(*link)->next_;
    return link;
  }

  Place* first_ = nullptr;
};

}  // namespace daplrxe::core
