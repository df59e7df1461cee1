// An epoll descriptor over a real event descriptor and a flag of our own.
#include "interposer/verbs/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "interposer/process.h"

namespace fabric::interposer {
namespace {

bool include(const Fd& epoll, int fd) {
  epoll_event interest{.events = EPOLLIN};
  return epoll_ctl(epoll.get(), EPOLL_CTL_ADD, fd, &interest) == 0;
}

// read() resumes after a handler with SA_RESTART, and poll() never does. Nothing says which signal
// came, so we resume if every handler that could have run asks for it.
bool handlers_restart() {
  for (int signal = 1; signal < NSIG; ++signal) {
    const bool fault = signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
                       signal == SIGFPE || signal == SIGABRT || signal == SIGTRAP;
    struct sigaction action {};
    if (fault || sigaction(signal, nullptr, &action) != 0) continue;
    const bool handled = action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
    if (handled && (action.sa_flags & SA_RESTART) == 0) return false;
  }
  return true;
}

}  // namespace

Relay::Relay(int real) : real_(real), epoch_(fork_epoch), epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  if (epoll_ && (!include(epoll_, real) || fcntl(real, F_SETFL, O_NONBLOCK) != 0)) {
    const int code = errno;
    epoll_.reset();
    errno = code;
  }
}

void Relay::set_raised(bool raised) {
  if (raised == raised_) return;
  if (!flag_) {
    flag_.reset(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!flag_ || !include(epoll_, flag_.get())) {
      flag_.reset();
      return note("a process is out of descriptors, so an injected event could not wake it");
    }
  }
  eventfd_t count = 0;
  raised ? eventfd_write(flag_.get(), 1) : eventfd_read(flag_.get(), &count);
  raised_ = raised;
}

void Relay::hide_real() { epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, real_, nullptr); }

bool Relay::part_from_parent() {
  if (epoch_ == fork_epoch) return false;
  const Relay fresh(real_);
  if (!fresh || fcntl(fresh.fd(), F_SETFL, fcntl(fd(), F_GETFL)) != 0 ||
      dup3(fresh.fd(), fd(), O_CLOEXEC) < 0) {
    note("a forked process is out of descriptors, so events may not wake it");
    return false;
  }
  epoch_ = fresh.epoch_;
  flag_.reset();
  raised_ = false;
  return true;
}

bool Relay::wait(int fd) {
  const int flags = fcntl(fd, F_GETFL);
  if (flags < 0) return false;
  if ((flags & O_NONBLOCK) != 0) {
    pthread_testcancel();
    errno = EAGAIN;
    return false;
  }
  pollfd waited{.fd = fd, .events = POLLIN};
  if (poll(&waited, 1, -1) >= 0) return true;
  const int code = errno;
  if (code == EINTR && handlers_restart()) return true;
  errno = code;
  return false;
}

}  // namespace fabric::interposer
