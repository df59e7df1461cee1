// A lock that knows which thread has it. A signal handler must be able to ask whether it has
// interrupted the holder, and a polling program takes the lock tens of millions of times a second.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/futex.h"
#include "base/hints.h"
#include "base/tsan.h"

namespace fabric {

inline const void* this_thread() { return __builtin_thread_pointer(); }

class OwnedLock {
 public:
  // If a thread sets this, it is called every few milliseconds while that thread waits for a lock.
  using Helper = void (*)(const OwnedLock&);
  static inline constinit thread_local Helper while_waiting = nullptr;

  OwnedLock() = default;
  // ThreadSanitizer hears nothing of this one.
  struct Unannounced {};
  explicit OwnedLock(Unannounced /*tag*/) : announced_(false) {}

  void lock() {
    if (!take()) wait();
  }
  // Fails also while others wait, so that a spinning poller stands back for them.
  bool try_lock() { return !is_wanted() && take(); }
  // If anyone waits, the holder's next step is a system call.
  void unlock() {
    if (announced_) tell_tsan_release();
    holder_.store(nullptr);
    if (waiting_.load() != 0) wake();
  }

  bool is_wanted() const { return waiting_.load(std::memory_order_relaxed) != 0; }
  // As this_thread() gives it, or null.
  const void* holder() const { return holder_.load(std::memory_order_relaxed); }
  const void* holder_address() const { return &holder_; }
  bool is_mine() const { return holder() == this_thread(); }

 private:
  bool take() {
    const void* nobody = nullptr;
    if (!holder_.compare_exchange_strong(nobody, this_thread())) return false;
    if (announced_) tell_tsan_acquire();
    return true;
  }

  // A turn is mostly over long before a sleeper could be woken. Each try takes the lock's cache
  // line from the holder, so they are few.
  bool take_soon() {
    for (int pauses = 32; pauses <= 128; pauses *= 2) {
      for (int i = 0; i < pauses; ++i) relax_processor();
      if (take()) return true;
    }
    return false;
  }

  // Either the holder sees us waiting, or we see the lock free.
  FABRIC_RARE void wait() {
    constexpr timespec kInterval{.tv_nsec = 2'000'000};
    if (take_soon()) return;
    ++waiting_;
    for (std::uint32_t seen = releases_; !take(); seen = releases_) {
      if (while_waiting != nullptr) while_waiting(*this);
      futex_wait(releases_, seen, while_waiting != nullptr ? &kInterval : nullptr);
    }
    --waiting_;
  }

  FABRIC_RARE void wake() { futex_advance(releases_, 1); }

  std::atomic<const void*> holder_ = nullptr;
  std::atomic<std::uint32_t> waiting_ = 0;
  std::atomic<std::uint32_t> releases_ = 0;  // Counted only while someone waits.
  const bool announced_ = true;
};

}  // namespace fabric
