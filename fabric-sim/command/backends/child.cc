#include "command/backends/child.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>

#include "base/error.h"
#include "command/launch/files.h"

namespace fabric::backends {

int poll_timeout(Instant deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  return static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, INT_MAX));
}

bool await(int fd, short events, int stop, Instant deadline) {
  std::array<pollfd, 2> watched{{{fd, events}, {stop, POLLIN}}};
  launch::await_any(watched, deadline);
  if (watched[0].revents == 0 && watched[1].revents != 0) throw Stopped{};
  return watched[0].revents != 0;
}

Child::Child(launch::Launch launch) {
  launch.group = 0;
  pid_ = launch::spawn(launch);
}

Child::~Child() {
  if (status_) return;
  ::kill(pid_, SIGKILL);  // it may not have made its group yet
  ::kill(-pid_, SIGKILL);
  launch::wait_for(pid_);
}

std::optional<int> Child::wait(int stop, Instant deadline) {
  if (status_) return status_;
  const Fd process(static_cast<int>(checked(::syscall(SYS_pidfd_open, pid_, 0), "cannot wait")));
  if (await(process.get(), POLLIN, stop, deadline)) status_ = launch::wait_for(pid_);
  return status_;
}

}  // namespace fabric::backends
