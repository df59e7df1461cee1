// Takes frames apart and hands them on, each at its time: a rule may have asked for it to be late.
// Late frames wait here and not with their sender, so that they outlive it, as on a wire.
#pragma once

#include <map>
#include <vector>

#include "base/timer.h"
#include "device/link/frame.h"
#include "device/link/ring.h"

namespace fabric::link {

class Receiver {
 public:
  virtual ~Receiver() = default;
  virtual void on_arrival(const Arrival& arrival) = 0;
  // A quicker way for most frames. False if this one must come by on_arrival(). `ring` is the one
  // that it heads, if the next frame there would be taken in the same go.
  virtual bool take_straight(ProcessId /*sender*/, wire::Bytes /*frame*/,
                             const RingReader* /*ring*/) {
    return false;
  }
  // After the last of its frames. If it crashed, its node's kernel says nothing for it.
  virtual void on_death(ProcessId process, bool crashed) = 0;
};

class Inbox {
 public:
  Inbox(Receiver& receiver, TimerQueue& timers, const board::Settings& settings)
      : receiver_(receiver), timers_(timers), settings_(settings) {}

  void take(ProcessId sender, wire::Bytes frame);
  bool take_straight(ProcessId sender, wire::Bytes frame, const RingReader* ring) {
    return overtakable_ == 0 && receiver_.take_straight(sender, frame, ring);
  }
  void take_death(ProcessId process, bool crashed);

  // While true, leave frames in the rings: that holds their senders back.
  bool full() const { return held_bytes_ > kMaxHeldBytes; }

 private:
  static constexpr std::size_t kMaxHeldBytes = std::size_t{64} << 20;

  struct Held {
    ProcessId sender;
    Envelope envelope;
    std::vector<std::byte> rest;  // Empty for a death.
    bool crashed = false;
  };
  using Queue = std::multimap<Instant, Held>;

  void take_late(ProcessId sender, Envelope envelope, wire::Bytes frame);
  void deliver(ProcessId sender, const Envelope& envelope, wire::Bytes rest);
  void hold(Instant until, Held held);
  void release(Queue::iterator held);
  void release_overtaken(ProcessId sender, Envelope passed);
  void release_due();

  Receiver& receiver_;
  TimerQueue& timers_;
  const board::Settings& settings_;
  Queue held_;
  std::size_t held_bytes_ = 0;
  std::size_t overtakable_ = 0;
  Timer timer_{timers_, [this] { release_due(); }};
};

}  // namespace fabric::link
