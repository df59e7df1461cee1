// Futex, eventfd and ppoll.
#include "core/waiter.h"

#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace daplrxe::core {
namespace {

// Always finite: with no timeout, the kernel would restart a futex wait after SA_RESTART handlers.
timespec time_until(Deadline deadline) {
  const Clock::duration left = std::clamp<Clock::duration>(
      deadline - Clock::now(), Clock::duration::zero(), std::chrono::hours(24));
  const auto seconds = std::chrono::floor<std::chrono::seconds>(left);
  return {seconds.count(), std::chrono::nanoseconds(left - seconds).count()};
}

Wakeup wakeup_of(long result) {
  return result < 0 && errno == EINTR ? Wakeup::kSignal : Wakeup::kOrdinary;
}

}  // namespace

Deadline deadline_after(uint32_t timeout) {
  return timeout == kInfiniteTimeout ? kNever : Clock::now() + std::chrono::microseconds(timeout);
}

Bell::Bell() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (fd_ < 0) verbs::fail("eventfd", errno);
}

Bell::~Bell() { close(fd_); }

void Bell::ring() {
  const uint64_t one = 1;
  syscall(SYS_write, fd_, &one, sizeof one);
  rung_ = true;
}

void Bell::silence() {
  uint64_t count = 0;
  if (std::exchange(rung_, false)) syscall(SYS_read, fd_, &count, sizeof count);
}

Wakeup poll_until(std::span<pollfd> fds, Deadline deadline) {
  timespec timeout = time_until(deadline);
  return wakeup_of(syscall(SYS_ppoll, fds.data(), fds.size(), &timeout, nullptr, 0));
}

void Waiter::finish(Status outcome) {
  finished_ = true;
  outcome_ = outcome;
  rouse();
}

void Waiter::rouse() {
  if (bell_ != nullptr) return bell_->ring();
  if (asleep_.load(std::memory_order_relaxed) == 0) return;
  asleep_ = 0;
  syscall(SYS_futex, &asleep_, FUTEX_WAKE_PRIVATE, 1);
}

Wakeup Waiter::sleep(Lock& lock, Deadline deadline) {
  asleep_ = 1;
  const Wakeup wakeup = lock.without([&] {
    const timespec timeout = time_until(deadline);
    return wakeup_of(syscall(SYS_futex, &asleep_, FUTEX_WAIT_PRIVATE, 1, &timeout));
  });
  asleep_ = 0;
  return wakeup;
}

Wakeup Waiter::sleep_on(int fd, Bell& bell, Lock& lock, Deadline deadline) {
  pollfd fds[] = {{fd, POLLIN}, {bell.fd(), POLLIN}};
  bell_ = &bell;
  const Wakeup wakeup = lock.without([&] { return poll_until(fds, deadline); });
  bell_ = nullptr;
  bell.silence();
  return wakeup;
}

}  // namespace daplrxe::core
