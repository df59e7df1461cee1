// Starts the interposer's two threads, and runs their loops.
#include "interposer/agent.h"

#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <string>
#include <system_error>

#include "interposer/cm/forgery.h"
#include "interposer/dat/overflow.h"
#include "interposer/process.h"
#include "interposer/sources.h"
#include "interposer/verbs/completions.h"
#include "interposer/verbs/device_faults.h"
#include "interposer/verbs/posts.h"

namespace fabric::interposer {
namespace {

constexpr std::uint64_t kWakeKey = 0;

// A thread that each process starts at most once.
class Starter {
 public:
  bool started() const { return started_in_ == fork_epoch; }

  template <typename Start>
  void once(Start start) {
    const std::uint32_t epoch = fork_epoch;
    if (started_in_ == epoch) return;
    if (claimed_in_.exchange(epoch) != epoch) {
      start();
      started_in_ = epoch;
    }
    while (started_in_ != epoch) sched_yield();
  }

 private:
  std::atomic<std::uint32_t> claimed_in_{0};
  std::atomic<std::uint32_t> started_in_{0};
};

constinit Starter watcher;
constinit Starter worker;
constinit snapshot::Publisher* own_sources = nullptr;
constinit int worker_epoll = -1;
constinit int worker_bell = -1;

void cannot_start(int code) {
  note(std::string("timed and live rules will not work in one process: ") + std::strerror(code));
}

void start_loop(const char* name, void (*loop)()) {
  try {
    start_thread(name, loop);
  } catch (const std::system_error& failure) {
    cannot_start(failure.code().value());
  }
}

void add_to_worker(int fd, std::uint64_t key) {
  epoll_event interest{.events = EPOLLIN, .data = {.u64 = key}};
  epoll_ctl(worker_epoll, EPOLL_CTL_ADD, fd, &interest);
}

// epoll_wait() itself counts in milliseconds, which is too coarse for `by=`.
bool sleep_until(Instant deadline) {
  const auto left = std::max(deadline - Clock::now(), Duration::zero()).count();
  const timespec timeout{.tv_sec = left / 1'000'000'000, .tv_nsec = left % 1'000'000'000};
  pollfd waited{.fd = worker_epoll, .events = POLLIN};
  ppoll(&waited, 1, deadline == rules::kNever ? nullptr : &timeout, nullptr);
  return (waited.revents & POLLNVAL) == 0;  // a program may close descriptors that are not its own
}

void work() {
  const Unobserved unobserved;
  for (;;) {
    const Instant next_moment = follow_agenda(Lock());
    const Instant next =
        std::min({next_moment, tend_completions(), tend_hidden_receives(), tend_overflows()});
    send_queued_cm_events();
    if (!sleep_until(next)) break;

    std::array<epoll_event, 64> ready{};
    const int count = epoll_wait(worker_epoll, ready.data(), ready.size(), 0);
    for (const epoll_event& event : std::span(ready).first(std::max(count, 0))) {
      eventfd_t rings = 0;
      if (event.data.u64 == kWakeKey) {
        eventfd_read(worker_bell, &rings);
      } else {
        channel_ready(event.data.u64);
      }
    }
  }
  cannot_start(EBADF);
}

void start_worker() {
  worker.once([] {
    // Bare system calls. In a program built with ThreadSanitizer, it would see these descriptors
    // made, but not the atomics that order that before their use.
    worker_epoll = static_cast<int>(syscall(SYS_epoll_create1, EPOLL_CLOEXEC));
    worker_bell = static_cast<int>(syscall(SYS_eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (worker_epoll < 0 || worker_bell < 0) return cannot_start(errno);
    add_to_worker(worker_bell, kWakeKey);
    start_loop("fabric-agent", work);
  });
}

// Other rules are carried out by the hooks, which wake the worker if they leave it something.
bool needs_worker(const board::RuleSlot& slot) {
  const rules::Rule& rule = slot.rule;
  // What has happened on the node must reach this process too, even if the rule has gone since.
  if (!slot.live() && (!rules::happens_once(rule) || slot.fired == 0)) return false;
  return rules::info(rule.action).performer == rules::Performer::kInterposer &&
         (rules::happens_once(rule) || rules::point_of(rule) == rules::Point::kCompletion);
}

void watch() {
  const Unobserved unobserved;
  board::Board& board = run().board();
  board::RuleId examined = 0;
  for (;;) {
    const std::uint32_t seen = board.generation();
    bool needed = worker.started();
    while (const board::RuleSlot* slot = board.rules().find(examined + 1)) {
      needed = needed || needs_worker(*slot);
      ++examined;
    }
    // A rule that is still being written hides those after it.
    if (needed || examined != board.rules().size()) wake_agent();
    if (own_sources != nullptr) own_sources->answer_if_asked();
    board.wait_for_change(seen);
  }
}

}  // namespace

void watch_board() {
  watcher.once([] {
    introduce_program();
    own_sources = publish_sources();
    start_loop("fabric-board", watch);
  });
}

void wake_agent() {
  const int saved = errno;
  start_worker();
  eventfd_write(worker_bell, 1);
  errno = saved;
}

void watch_descriptor(int fd, std::uint64_t key) {
  start_worker();
  add_to_worker(fd, key);
}

void unwatch_descriptor(int fd) {
  if (worker.started()) epoll_ctl(worker_epoll, EPOLL_CTL_DEL, fd, nullptr);
}

}  // namespace fabric::interposer
