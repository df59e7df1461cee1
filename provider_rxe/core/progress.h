// Decides which thread turns the device's events into DAT's.
//
// Each IA has a thread for connection events, asynchronous events and timers. Completions it leaves
// to the consumer whenever it can, because a hand-off costs more than a transfer:
//
//   - A consumer in dat_evd_wait, dat_evd_dequeue or dat_cno_wait reaps the CQs itself. If it must
//     sleep it becomes the watcher, and sleeps on the completion channel.
//   - While consumers keep posting or polling, the IA's thread only looks in once a lease.
//   - After a lease or two with no sign of them it arms the CQs and watches. So EVDs still
//     overflow, and connections still break, behind the back of an idle consumer.
#pragma once

#include <pthread.h>

#include <atomic>
#include <functional>
#include <map>
#include <optional>

#include "core/waiter.h"

namespace daplrxe::core {

class Progress {
  using Schedule = std::multimap<Deadline, std::function<void()>>;

 public:
  // Runs its action on the IA's thread. Only making one allocates.
  class Timer {
   public:
    Timer(Progress& progress, std::function<void()> action);
    Timer(const Timer&) = delete;
    ~Timer() { cancel(); }

    void start(Deadline deadline);
    void cancel();

   private:
    Progress& progress_;
    std::function<void()> action_;
    Schedule::node_type idle_;  // Empty while the entry is in the schedule, at `position_`.
    Schedule::iterator position_;
  };

  explicit Progress(Ia& ia) : ia_(ia) {}

  void start();
  void stop(Lock& lock);

  // A consumer is at work, and will probably reap before long.
  void note_consumer() { attended_ = true; }
  // Reaps on behalf of a consumer that polls.
  void poll();
  // Someone needs completions who will not reap them: ends the lease.
  void hurry();

  // Blocks a consumer until its waiter is finished. `reaps` says that completions can do that.
  Status await(Waiter& waiter, Lock& lock, uint32_t timeout, bool reaps);
  // Sleeps until the device has asynchronous events, and handles them. It keeps the lock, so it is
  // for events that are due at once.
  void await_device_events(Deadline deadline);

 private:
  enum class Role { kLeased, kDormant, kWatching };

  // A descriptor that the thread reads. One that fails is retried each lease, and reported once.
  struct Source {
    bool failing = false;
  };

  void run();
  void serve(Lock& lock);
  void fire_timers();
  template <class Work>
  void guard(Source& source, Work work);

  void spin(Waiter& waiter, Lock& lock, Deadline deadline);
  Wakeup watch(Waiter& waiter, Lock& lock, Deadline deadline);
  Wakeup follow(Waiter& waiter, Lock& lock, Deadline deadline);
  void pass_on_watch();
  void rearm();

  Ia& ia_;
  pthread_t thread_{};
  Bell thread_bell_;
  Role role_ = Role::kWatching;
  Deadline wakes_at_ = kNever;
  bool stopping_ = false;
  Schedule schedule_;
  Source connections_, device_events_, notifications_, arming_;

  bool attended_ = false;
  std::atomic<bool> all_reaped_ = false;  // By a consumer, during this lease.
  bool watched_ = false;                  // By a consumer.
  Bell watcher_bell_;
  Line<Waiter> followers_;  // Consumers that would watch, if another were not.
  uint32_t spin_penalty_ = 0;
  uint32_t spins_to_skip_ = 0;
};

}  // namespace daplrxe::core
