#include "device/engine/progress.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/timerfd.h>

#include <climits>
#include <thread>

#include "base/error.h"
#include "base/futex.h"
#include "base/hints.h"
#include "base/thread.h"
#include "device/engine/qp.h"
#include "device/link/complaint.h"
#include "shared/schedule/calls.h"

namespace fabric::engine {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr std::uint32_t kPollsToAttend = 64;
// A tick takes the poller's core for tens of microseconds, so each is twice the last, up to a
// limit.
constexpr Duration kTick = milliseconds(1);
constexpr Duration kLongestTick = milliseconds(16);
constexpr std::uint32_t kPollsPerTick = 8;  // Fewer, and the program is not really polling.

// After this many fruitful polls in a row, each takes a batch.
constexpr std::uint32_t kPollsToBatch = 3;

// Of the doorbells between two polls, one in so many looks for arrivals. Each look is a cache miss.
constexpr std::uint32_t kBurst = 16;

// After this many fruitless polls the peer may be waiting for our core.
constexpr std::uint32_t kIdlePolls = 128;
// As long as Link::wait_a_moment().
constexpr std::uint32_t kPollsInAMoment = 4;
// After this many, it is more than an interrupt: the peer may not be polling after all.
constexpr std::uint32_t kPollsToNudge = 4 * kIdlePolls;

constexpr timespec kLongestNap{.tv_nsec = 500'000};

constexpr Duration kLinger = microseconds(40);
constexpr int kVainLingers = 4;

constexpr Duration kLateReceiveScan = milliseconds(10);

}  // namespace

Progress::Progress(const board::Run& run)
    : run_(run),
      exact_(run.settings().exact),
      alarm_(checked(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "making a timer")),
      engine_(run, *this),
      standby_(sources(), [this] { run_round(POLLIN, POLLIN); }) {
  start_thread("fabric-sim", [this] { serve(); });
  if (!exact_) standby_.start();  // The scheduler spares our thread when it pauses the others.
}

Duration Progress::scaled(Duration wait) const {
  return std::chrono::duration_cast<Duration>(wait / run_.settings().time_scale);
}

// The standby is left to die with us. To wait for it would give the program's other threads time
// to run among the objects that it has just destroyed.
void Progress::wind_down() {
  if (is_interrupted()) return;
  const Turn turn(*this);
  engine_.memory().recall();  // What has been acknowledged may be bound for a shared file.
  hand_over();
}

void Progress::abandon() {
  alarm_.reset();
  standby_.abandon();
  engine_.link().abandon();
}

bool Progress::step(std::size_t batch) noexcept {
  bool progressed = false;
  try {
    progressed = engine_.progress(batch);
  } catch (const std::exception& error) {
    link::complain(error);
  }
  engine_.link().flush();
  return progressed;
}

FABRIC_HOT void Progress::finish_turn() noexcept {
  const bool delivers = !std::exchange(in_burst_, false) || engine_.has_given_itself_work();
  engine_.link().flush();
  if (!delivers) return unlock();
  // Unattended, no wake-up is due for what this step leaves behind, so the thread is called in.
  const std::size_t batch = exact_ ? 0 : link::Link::kBatch;
  if (step(batch) && !attended_ && step(batch)) set_alarm(now());
  if (!receive_hook_ && engine_.has_qps_in_error()) set_alarm(now() + kLateReceiveScan);
  if (!attended_) engine_.link().publish_counts();
  unlock();
}

void Progress::hand_over() {
  polls_.set(0);
  reaps_.store(false, std::memory_order_relaxed);
  if (attended_.exchange(false)) engine_.link().set_asleep(true);
}

FABRIC_RARE void Progress::attend() {
  if (exact_) return;
  attended_ = true;
  engine_.link().set_asleep(false);
  tick_ = kTick;
  next_tick_ = now() + tick_;
  set_alarm(next_tick_);
}

// Doorbells deliver as polls do, and a busy sender's polls are seldom empty. But one that has armed
// a CQ may be about to sleep.
void Progress::note_doorbell() {
  writes_at_doorbell_ = engine_.writes_landed();
  empty_polls_.set(0);
  in_burst_ = attended_ && doorbells_.add() % kBurst != 1;
  const bool counts =
      attended_ || (engine_.armed_cqs() == 0 && reaps_.load(std::memory_order_relaxed));
  if (counts && polls_.add() >= kPollsToAttend && !attended_) attend();
}

// A poll that has nothing to do takes no lock. A debugger would often stop it holding that.
bool Progress::on_empty_poll() {
  using enum link::Link::Wait;
  link::Link& link = engine_.link();
  link::Link::Wait wait = kOver;
  doorbells_.set(0);
  // Once the program has looked at all of its CQs, it has nothing to do but wait.
  const bool waits = empty_polls_.add() >= std::clamp(engine_.cqs().load(), 2U, kIdlePolls);
  if (attended_) wait = waits ? link.wait_a_moment() : link.is_quiet() ? kInVain : kOver;
  if (wait != kOver) {
    tell_tsan_acquire();
    tell_tsan_release();
    polls_.add();
  } else if (exact_) {
    schedule::hand_over(schedule::Request::kNothing, "ibv_poll_cq");
    return false;
  } else if (poll_under_lock()) {
    busy_polls_.add();
    empty_polls_.set(0);
    idle_polls_.set(0);
    return true;
  }
  busy_polls_.set(0);
  count_idle_polls(waits && wait != kOver ? kPollsInAMoment : 1);
  if (wait == kPeerNeedsCore) yield_or_sleep(false);
  return false;
}

void Progress::count_idle_polls(std::uint32_t count) {
  const std::uint32_t idle = idle_polls_.add(count);
  if (idle % kIdlePolls < count) yield_or_sleep(idle % kPollsToNudge < count);
}

bool Progress::poll_under_lock() {
  if (!lock_.try_lock()) {
    // Whoever has the lock, or wants it, may need this core.
    static constinit thread_local std::uint32_t misses = 0;
    if (++misses % kIdlePolls != 0 || is_interrupted()) return false;
    lock();
    polls_.add(kIdlePolls);
    unlock();
    return true;
  }
  if (polls_.add() >= kPollsToAttend && !attended_) attend();
  // To learn that no frame follows this one costs a cache miss, which a program that keeps up with
  // its peer would wait for at every message.
  const bool progressed =
      step(attended_ && busy_polls_.get() < kPollsToBatch ? 1 : link::Link::kBatch);
  progressed && !attended_ ? finish_turn() : unlock();
  return progressed;
}

// Gives up the core for a moment.
FABRIC_RARE void Progress::yield_or_sleep(bool nudges) {
  static constinit thread_local Crowding crowding;
  empty_polls_.set(0);
  if ((nudges || crowding.is_crowded()) && lock_.try_lock()) {
    engine_.link().nudge_peers();
    engine_.link().flush();
    if (crowding.is_crowded()) {
      crowding.on_sleep();
      return nap();
    }
    unlock();
  }
  const Instant start = now();
  ::sched_yield();
  crowding.on_yield(now() - start);
}

// Leaves the work to the thread, and sleeps until that has done some.
void Progress::nap() {
  hand_over();
  if (step()) return finish_turn();
  napping_ = true;
  const std::uint32_t seen = rounds_;
  unlock();
  futex_wait(rounds_, seen, &kLongestNap);
}

// Some programs poll for their own write's completion, and then spin on memory for the answering
// write, which leaves nobody to deliver it but the thread, on a core that is busy spinning. Once
// that has been seen, the poll waits a moment for the answer before it returns.
FABRIC_RARE void Progress::linger() {
  if (is_interrupted()) return;
  const Turn turn(*this);
  const Instant start = now();
  while (engine_.writes_landed() == writes_at_doorbell_) {
    if (now() - start > kLinger) {
      --lingers_;
      return;
    }
    step();
  }
  polls_.add(kPollsPerTick);
  lingers_ = kVainLingers;
}

void Progress::on_receives_posted(wire::QpNumber qp) {
  // The post must be visible before the state is read, or a QP that fails now would miss it.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (engine_.has_qps_in_error()) flush_late_receives(qp);
}

FABRIC_RARE void Progress::flush_late_receives(wire::QpNumber qp) {
  if (is_interrupted()) return;
  const Turn turn(*this);
  if (Qp* found = engine_.find_qp(qp)) found->transport().look_at_receives();
}

void Progress::set_alarm(Instant deadline) {
  if (deadline >= alarm_time_) return;
  alarm_time_ = deadline;
  const std::int64_t nanoseconds = Duration(deadline.time_since_epoch()).count();
  const itimerspec when{.it_value = {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000}};
  ::timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &when, nullptr);
}

std::array<pollfd, 2> Progress::sources() {
  return {{{engine_.link().descriptor(), POLLIN}, {alarm_.get(), POLLIN}}};
}

void Progress::serve() {
  if (exact_) schedule::ask(schedule::Request::kAdapter, lock_.holder_address());
  for (std::array<pollfd, 2> ready = sources();;) {
    ::syscall(SYS_ppoll, ready.data(), ready.size(), nullptr, nullptr, 0);
    standby_.on_round_start();
    run_round(ready[0].revents, ready[1].revents);
    standby_.on_round_end();
  }
}

void Progress::run_round(short link_events, short alarm_events) {
  lock();
  try {
    if (((link_events | alarm_events) & POLLNVAL) != 0) {
      throw_errno("the program closed a descriptor that belongs to the device", EBADF);
    }
    if (alarm_events != 0) alarm_time_ = Instant::max();
    const std::uint64_t writes = engine_.writes_landed();
    const bool served = link_events == 0 || engine_.link().serve();
    exact_ ? work_packet_by_packet() : work_until_idle();
    fire_due();
    if (!receive_hook_) engine_.flush_late_receives();
    if (attended_ && link_events != 0 && engine_.writes_landed() == writes + 1) {
      lingers_ = kVainLingers;
    }
    prepare_sleep();
    if (alarm_events != 0 && alarm_time_ == Instant::max()) {
      const itimerspec never{};  // To set it again would have silenced it too.
      ::timerfd_settime(alarm_.get(), 0, &never, nullptr);
    }
    if (!served) throw_errno("answering a peer", EMFILE);
    const bool awaited = std::exchange(napping_, false);
    unlock();
    if (awaited) futex_advance(rounds_, INT_MAX);
  } catch (const std::exception& error) {
    link::complain(error);
    set_alarm(now());
    unlock();
    std::this_thread::sleep_for(kLateReceiveScan);  // Until the program frees what we lack.
  }
}

void Progress::work_until_idle() {
  link::Link& link = engine_.link();
  if (attended_ && now() >= next_tick_) {
    if (polls_.get() < kPollsPerTick * (tick_ / kTick)) hand_over();
    polls_.set(0);
    tick_ = std::min(2 * tick_, kLongestTick);
    next_tick_ = now() + tick_;
  }
  link.publish_counts();
  crowding_.on_sleep();
  // Arrivals come before timers: an answer that is waiting in a ring is not late.
  for (Instant busy = now(), start = busy;;) {
    const bool progressed = step();
    const Instant time = now();
    if (progressed) busy = time;
    busy_wait_.observe(time, engine_.one_sided_requests());
    if (time - start > kTick) {
      set_alarm(time);  // Timers and callers get their turn, and then this goes on.
      break;
    }
    const bool waits =
        !attended_ && !crowding_.is_crowded() && busy_wait_.waits(time, busy, link.traffic());
    if (!progressed && !waits) break;
    if (!progressed || lock_.is_wanted()) {
      unlock();
      ::sched_yield();
      lock();
      if (!progressed) crowding_.on_yield(now() - time);
    }
  }
}

void Progress::work_packet_by_packet() {
  for (const Instant start = now(); step(1) && !engine_.link().is_quiet();) {
    if (now() - start > kTick) return set_alarm(now());
    unlock();
    schedule::hand_over(schedule::Request::kPacket, "packet");
    lock();
  }
}

void Progress::prepare_sleep() {
  if (attended_) {
    set_alarm(next_tick_);
  } else {
    engine_.link().set_asleep(true);
  }
  if (step() && !attended_) set_alarm(now());
  if (const auto deadline = earliest()) set_alarm(*deadline);
  if (!receive_hook_ && engine_.has_qps_in_error()) set_alarm(now() + kLateReceiveScan);
  engine_.link().publish_counts();
}

}  // namespace fabric::engine
