// One-shot timers over an injected clock: the real one in a run, a virtual one in unit tests.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "base/clock.h"

namespace fabric {

class Timer;

class TimerQueue {
 public:
  virtual ~TimerQueue() = default;
  virtual Instant now() const = 0;

  // Shortens a protocol's wait by the run's time scale.
  virtual Duration scaled(Duration wait) const { return wait; }

  std::optional<Instant> earliest() const {
    return pending_.empty() ? std::nullopt : std::optional(pending_.begin()->first);
  }

  // Fires the timers that are due, earliest first.
  void fire_due();

 protected:
  virtual void on_earliest(Instant /*deadline*/) {}

 private:
  friend class Timer;
  using Pending = std::multimap<Instant, Timer*>;
  Pending pending_;
};

class Timer {
 public:
  Timer(TimerQueue& queue, std::function<void()> expired)
      : queue_(queue), expired_(std::move(expired)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { stop(); }

  bool running() const { return entry_.has_value(); }
  void start(Duration wait) { start_at(queue_.now() + wait); }
  void start_scaled(Duration wait) { start(queue_.scaled(wait)); }

  void start_at(Instant deadline) {
    stop();
    entry_ = queue_.pending_.emplace(deadline, this);
    if (*entry_ == queue_.pending_.begin()) queue_.on_earliest(deadline);
  }

  void stop() {
    if (entry_) queue_.pending_.erase(*entry_);
    entry_.reset();
  }

 private:
  friend class TimerQueue;
  TimerQueue& queue_;
  std::function<void()> expired_;
  std::optional<TimerQueue::Pending::iterator> entry_;
};

inline void TimerQueue::fire_due() {
  if (pending_.empty()) return;
  const Instant until = now();
  while (!pending_.empty() && pending_.begin()->first <= until) {
    Timer& timer = *pending_.begin()->second;
    timer.stop();
    const auto expired = timer.expired_;  // It may destroy its own timer.
    expired();
  }
}

}  // namespace fabric
