// A work request keeps its slot in its queue until the program has had its completion.
//
// The device frees the slot sooner: when it makes the completion, or when we take that from its CQ.
// So where sim imitates hardware, and on any back end while a rule may keep a queue's completions
// back, we refuse the posts for which the queue would have no room. A request that will complete is
// counted in the queue's tally, which is kept in any case. An unsignalled one is freed by the next
// completion, so it is listed with its place in the tally; that list is kept only while there is
// such a rule. Where we cannot know, as after a QP has failed, the device alone decides.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <limits>
#include <mutex>
#include <vector>

#include "shared/trace/clue.h"

namespace fabric::interposer {

class Counter {
 public:
  std::uint32_t value() const {
    return own_.load(std::memory_order_relaxed) + others_.load(std::memory_order_relaxed);
  }
  void set(std::uint32_t wanted) { others_ += wanted - value(); }

  // May lose a count if two threads add at once.
  void add(std::uint32_t count) {
    own_.store(own_.load(std::memory_order_relaxed) + count, std::memory_order_relaxed);
  }

  // Never does, and yet costs the first thread that adds no locked instruction.
  void add_exactly(std::uint32_t count) {
    const void* owner = owner_.load(std::memory_order_relaxed);
    if (owner == &this_thread_) return add(count);
    if (owner == nullptr) owner_.compare_exchange_strong(owner, &this_thread_);
    others_ += count;
  }

 private:
  static inline constinit thread_local char this_thread_ = 0;
  std::atomic<std::uint32_t> own_{0};
  std::atomic<std::uint32_t> others_{0};
  std::atomic<const void*> owner_{nullptr};  // of `own_`
};

// The requests of one work queue that will complete, and those that the program has seen complete.
// It may come out too low, which costs a refusal, but never too high, which would make a false one.
struct Tally {
  static constexpr std::uint32_t kUnknown = std::numeric_limits<std::uint32_t>::max();

  Counter posted;
  Counter reaped;
  std::atomic<std::uint32_t> capacity{0};
  std::atomic<trace::Code> last_refusal;  // the cause of the last post that failed

  std::uint32_t outstanding() const {
    return std::max(static_cast<std::int32_t>(posted.value() - reaped.value()), 0);
  }
  void clear() { reaped.set(posted.value()); }

  // With nothing outstanding, nothing can be held.
  std::uint32_t free_slots(std::size_t unsignalled = 0) const {
    const std::uint32_t waiting = outstanding();
    if (waiting == 0) return kUnknown;
    return capacity -
           static_cast<std::uint32_t>(std::min<std::size_t>(capacity, waiting + unsignalled));
  }
};

// The unsignalled requests of a send queue. Its mutex is taken under any other.
class Unsignalled {
 public:
  // Of a request that was posted after so many signalled ones.
  void add(const Tally& sends, std::uint32_t after) {
    const std::lock_guard lock(mutex_);
    if (posted_after_.size() < sends.capacity) posted_after_.push_back(after);
  }

  std::size_t count(const Tally& sends) {
    const std::lock_guard lock(mutex_);
    const auto holds = [reaped = sends.reaped.value()](std::uint32_t after) {
      return static_cast<std::int32_t>(reaped - after) <= 0;
    };
    posted_after_.erase(posted_after_.begin(), std::ranges::find_if(posted_after_, holds));
    return posted_after_.size();
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    posted_after_.clear();
  }

 private:
  std::mutex mutex_;
  std::vector<std::uint32_t> posted_after_;
};

}  // namespace fabric::interposer
