// The IA's thread, and the consumers that do its work for it.
#include "core/progress.h"

#include <algorithm>
#include <cassert>
#include <csignal>
#include <cstring>

#include "core/ia.h"
#include "verbs/log.h"

namespace daplrxe::core {
namespace {

constexpr std::chrono::milliseconds kLease{4};
constexpr uint32_t kWorstSpinPenalty = 255;

Deadline within_a_lease(Deadline deadline) { return std::min(deadline, Clock::now() + kLease); }

}  // namespace

Progress::Timer::Timer(Progress& progress, std::function<void()> action)
    : progress_(progress), action_(std::move(action)) {
  Schedule nursery;
  idle_ = nursery.extract(nursery.emplace(kNever, [this] {
    cancel();
    action_();
  }));
}

void Progress::Timer::start(Deadline deadline) {
  cancel();
  idle_.key() = deadline;
  position_ = progress_.schedule_.insert(std::move(idle_));
  if (deadline >= progress_.wakes_at_) return;
  progress_.wakes_at_ = deadline;
  progress_.thread_bell_.ring();
}

void Progress::Timer::cancel() {
  if (idle_.empty()) idle_ = progress_.schedule_.extract(position_);
}

void Progress::start() {
  // The consumer's signals are for the consumer's threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const auto body = [](void* self) -> void* {
    static_cast<Progress*>(self)->run();
    return nullptr;
  };
  const int result = pthread_create(&thread_, nullptr, body, this);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  verbs::check("pthread_create", result);
}

void Progress::stop(Lock& lock) {
  assert(!stopping_ && !pthread_equal(thread_, pthread_self()));
  stopping_ = true;
  thread_bell_.ring();
  lock.without([&] { pthread_join(thread_, nullptr); });
}

template <class Work>
void Progress::guard(Source& source, Work work) {
  try {
    work();
    source.failing = false;
  } catch (const verbs::Error& error) {
    if (std::exchange(source.failing, true)) return;
    log(Log::kError, "%s: %s; trying again", error.call, std::strerror(error.code));
    ia_.raise(EventNumber::kAsyncInternalError, ia_, Reason::kOther);
  }
}

void Progress::rearm() {
  guard(arming_, [&] { ia_.completions().arm(); });
  // Whatever completed before the CQ was armed will never be notified.
  ia_.completions().reap();
}

void Progress::run() {
  pthread_setname_np(pthread_self(), "daplrxe");
  Lock lock(ia_.adapter());
  while (!stopping_) serve(lock);
}

void Progress::serve(Lock& lock) {
  const bool leased = std::exchange(attended_, false) && !ia_.needs_prompt_completions();
  role_ = leased ? Role::kLeased : watched_ ? Role::kDormant : Role::kWatching;
  if (role_ == Role::kWatching) rearm();

  // A device that has gone leaves its descriptors ready for ever.
  const bool alive = !ia_.has_failed();
  const auto unless_failing = [&](const Source& source, int fd) {
    return pollfd{alive && !source.failing ? fd : -1, POLLIN};
  };
  pollfd fds[] = {
      unless_failing(device_events_, ia_.device().event_fd()),
      unless_failing(connections_, ia_.links().fd()),
      unless_failing(notifications_, role_ == Role::kWatching ? ia_.completions().fd() : -1),
      {thread_bell_.fd(), POLLIN}};
  const bool retrying = alive && (device_events_.failing || connections_.failing ||
                                  notifications_.failing || arming_.failing);
  wakes_at_ = schedule_.empty() ? kNever : schedule_.begin()->first;
  lock.without([&, until = wakes_at_] {
    const auto undisturbed = [&] {
      return Clock::now() < until && std::ranges::none_of(fds, &pollfd::revents);
    };
    // A polling consumer all but never lets go of the lock, so its lease is renewed without it.
    do {
      poll_until(fds, leased || retrying ? within_a_lease(until) : until);
    } while (leased && !retrying && undisturbed() && all_reaped_.exchange(false));
  });
  thread_bell_.silence();
  wakes_at_ = Deadline::min();  // Awake: timers started now need not ring.

  const auto due = [&](const Source& source, const pollfd& fd) {
    return fd.revents != 0 || (source.failing && alive);
  };
  // A watcher that came meanwhile must see the notification itself, or it would not arm again.
  if (due(notifications_, fds[2]) && !watched_) {
    guard(notifications_, [&] { ia_.completions().take_notifications(); });
    if (ia_.completions().has_solicited()) rearm();
  }
  ia_.completions().reap();
  if (due(device_events_, fds[0])) guard(device_events_, [&] { ia_.take_device_events(); });
  if (due(connections_, fds[1])) guard(connections_, [&] { ia_.links().take_events(); });
  fire_timers();
}

void Progress::fire_timers() {
  const Deadline now = Clock::now();
  while (!schedule_.empty() && schedule_.begin()->first <= now) schedule_.begin()->second();
}

void Progress::poll() {
  note_consumer();
  if (ia_.completions().reap_active()) all_reaped_.store(true, std::memory_order_relaxed);
}

void Progress::hurry() {
  attended_ = false;
  if (role_ == Role::kLeased) thread_bell_.ring();
}

Status Progress::await(Waiter& waiter, Lock& lock, uint32_t timeout, bool reaps) {
  const Use<Ia> keeps_open(&ia_);
  const Deadline deadline = deadline_after(timeout);
  if (reaps) {
    spin(waiter, lock, deadline);
  } else {
    hurry();
  }
  bool slept = false;
  Wakeup wakeup = Wakeup::kOrdinary;
  while (!waiter.finished() && wakeup != Wakeup::kSignal && Clock::now() < deadline) {
    slept = true;
    wakeup = !reaps     ? waiter.sleep(lock, deadline)
             : watched_ ? follow(waiter, lock, deadline)
                        : watch(waiter, lock, deadline);
  }
  if (slept && reaps) pass_on_watch();
  if (waiter.finished()) return waiter.outcome();
  if (wakeup == Wakeup::kSignal) return {Type::kInterruptedCall, Subtype::kInterrupted};
  return {Type::kTimeoutExpired};
}

void Progress::await_device_events(Deadline deadline) {
  pollfd events[] = {{device_events_.failing ? -1 : ia_.device().event_fd(), POLLIN}};
  poll_until(events, within_a_lease(deadline));
  guard(device_events_, [&] { ia_.take_device_events(); });
}

// Spinning pays only while the peer runs on another core. Each spin in vain doubles the number of
// waits that go straight to sleep.
void Progress::spin(Waiter& waiter, Lock& lock, Deadline deadline) {
  if (spins_to_skip_ > 0) {
    --spins_to_skip_;
    return;
  }
  const Deadline give_up = std::min(deadline, Clock::now() + ia_.settings().spin);
  do {
    lock.without([] {});
    poll();
  } while (!waiter.finished() && Clock::now() < give_up);
  spin_penalty_ = waiter.finished() ? 0 : std::min(2 * spin_penalty_ + 1, kWorstSpinPenalty);
  spins_to_skip_ = spin_penalty_ / 2;
}

Wakeup Progress::watch(Waiter& waiter, Lock& lock, Deadline deadline) {
  assert(!watched_);  // A second watcher could take the notification that the first sleeps for.
  rearm();
  if (waiter.finished()) return Wakeup::kOrdinary;
  const bool trouble = arming_.failing || notifications_.failing;
  const int fd = trouble || ia_.has_failed() ? -1 : ia_.completions().fd();
  watched_ = true;
  const Wakeup wakeup =
      waiter.sleep_on(fd, watcher_bell_, lock, trouble ? within_a_lease(deadline) : deadline);
  watched_ = false;
  if (ia_.has_failed()) return wakeup;
  guard(notifications_, [&] { ia_.completions().take_notifications(); });
  ia_.completions().reap();
  return wakeup;
}

Wakeup Progress::follow(Waiter& waiter, Lock& lock, Deadline deadline) {
  const Line<Waiter>::Place place(followers_, waiter);
  return waiter.sleep(lock, deadline);
}

void Progress::pass_on_watch() {
  note_consumer();
  if (watched_) return;
  if (Waiter* next = followers_.first_unfinished()) return next->rouse();
  // The CQs may be disarmed now. On a lease, the thread will find that out by itself.
  if (role_ != Role::kLeased) thread_bell_.ring();
}

}  // namespace daplrxe::core
