// Who drives the engine, and when. An adapter works by itself; here somebody's CPU has to.
//
// A program that polls a CQ does the work inside its own calls, and peers leave it alone: the
// process is "attended". Otherwise one sleeping thread does it, and peers wake that thread. The
// thread also runs the timers, and looks in once a tick to see whether the program still polls.
// While the whole process is stopped, the standby does that thread's rounds.
//
// In an --exact run the thread delivers every packet, and hands over after each, so that the
// scheduler can put the program's calls between any two.
#pragma once

#include "base/owned_lock.h"
#include "device/engine/engine.h"
#include "device/engine/standby.h"
#include "device/engine/waiting.h"

namespace fabric::engine {

class Progress final : TimerQueue {
 public:
  // Starts the thread, which never ends: a Progress is never destroyed. Throws std::system_error.
  explicit Progress(const board::Run& run);

  // The lock on the engine. Its end sends on whatever the turn produced.
  class Turn {
   public:
    explicit Turn(Progress& progress) : progress_(progress) { progress_.lock(); }
    Turn(const Turn&) = delete;
    ~Turn() { progress_.finish_turn(); }

   private:
    Progress& progress_;
  };

  // These three need a Turn.
  Engine& engine() { return engine_; }
  void note_doorbell();
  // The program is about to sleep.
  void hand_over();

  // These take the lock themselves. The first is true if the CQ is worth another look.
  bool on_empty_poll();
  void on_completions() {
    tell_tsan_acquire();
    empty_polls_.set(0);
    doorbells_.set(0);
    if (!reaps_.load(std::memory_order_relaxed)) reaps_.store(true, std::memory_order_relaxed);
    if (lingers_.load(std::memory_order_relaxed) > 0) linger();
  }
  void on_receives_posted(wire::QpNumber qp);
  // Says that on_receives_posted() will be called, so that the thread need not keep looking.
  void trust_receive_hook() { receive_hook_ = true; }

  // True in a signal handler whose own thread has the lock, and would wait for it for ever.
  bool is_interrupted() const { return lock_.is_mine(); }
  Standby& standby() { return standby_; }
  // At exit.
  void wind_down();

  // Around fork(). The child gets abandon() in place of unlock(), and never uses this object again.
  void lock() { lock_.lock(); }
  void unlock() { lock_.unlock(); }
  void abandon();

 private:
  Instant now() const override { return run_.board().now(); }
  Duration scaled(Duration wait) const override;
  void on_earliest(Instant deadline) override { set_alarm(deadline); }

  bool step(std::size_t batch = link::Link::kBatch) noexcept;
  void finish_turn() noexcept;
  void attend();
  bool poll_under_lock();
  void count_idle_polls(std::uint32_t count);
  void yield_or_sleep(bool nudges);
  void nap();
  void linger();
  void flush_late_receives(wire::QpNumber qp);
  void set_alarm(Instant deadline);
  std::array<pollfd, 2> sources();
  [[noreturn]] void serve();
  void run_round(short link_events, short alarm_events);
  void work_until_idle();
  void work_packet_by_packet();
  void prepare_sleep();

  const board::Run& run_;
  const bool exact_;
  OwnedLock lock_;
  Fd alarm_;
  Instant alarm_time_ = Instant::max();
  Engine engine_;

  BusyWait busy_wait_;
  Crowding crowding_;
  bool napping_ = false;                   // A poller waits for the thread's next round.
  std::atomic<std::uint32_t> rounds_ = 0;  // Those that one waited for.

  // Counted without the lock, and without a locked instruction. Threads may lose each other's
  // counts.
  struct Tally {
    std::uint32_t get() const { return value.load(std::memory_order_relaxed); }
    std::uint32_t set(std::uint32_t count) {
      value.store(count, std::memory_order_relaxed);
      return count;
    }
    std::uint32_t add(std::uint32_t count = 1) { return set(get() + count); }
    std::atomic<std::uint32_t> value = 0;
  };

  std::atomic<bool> attended_ = false;
  Tally polls_;                      // Since the last tick or hand_over().
  std::atomic<bool> reaps_ = false;  // A poll has found something since the last hand_over().
  Tally empty_polls_;                // In a row.
  Tally idle_polls_;                 // Since the device last had work.
  Tally busy_polls_;
  Tally doorbells_;        // Since the last poll.
  bool in_burst_ = false;  // This turn is a doorbell that need not deliver.
  Duration tick_{};
  Instant next_tick_;
  std::atomic<int> lingers_ = 0;  // How many more may be in vain.
  std::uint64_t writes_at_doorbell_ = 0;
  std::atomic<bool> receive_hook_ = false;

  Standby standby_;
};

}  // namespace fabric::engine
