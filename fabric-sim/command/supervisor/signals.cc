#include "command/supervisor/signals.h"

#include <sys/socket.h>

#include "base/error.h"
#include "base/unseen.h"

namespace fabric::supervisor {

Signals::Signals(std::initializer_list<int> numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) {
    struct sigaction action {};
    ::sigaction(number, nullptr, &action);
    if (number != SIGHUP || action.sa_handler != SIG_IGN) sigaddset(&set, number);
  }
  fd_ = Fd(checked(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "cannot watch for signals"));
  ::sigprocmask(SIG_BLOCK, &set, &before_);
}

Signals::~Signals() { ::sigprocmask(SIG_SETMASK, &before_, nullptr); }

std::optional<signalfd_siginfo> Signals::take() {
  signalfd_siginfo info{};
  if (read_unseen(fd_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  return info;
}

void send_request(int channel, int request) {
  const auto byte = static_cast<unsigned char>(request);
  ::send(channel, &byte, 1, MSG_NOSIGNAL | MSG_DONTWAIT);  // fails only if the run is ending anyway
}

std::optional<int> take_request(int channel) {
  unsigned char byte = 0;
  const ssize_t size =
      ::syscall(SYS_recvfrom, unseen(channel), &byte, 1, MSG_DONTWAIT, nullptr, nullptr);
  if (size < 0 && errno == EAGAIN) return std::nullopt;
  return size == 1 ? byte : SIGHUP;
}

}  // namespace fabric::supervisor
