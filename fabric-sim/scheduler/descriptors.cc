#include "scheduler/descriptors.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <climits>
#include <filesystem>

namespace fabric::scheduler {
namespace {

int first_descriptor(const Task& task) { return static_cast<int>(task.registers.argument(0)); }

bool stat_descriptor(const Task& task, struct stat& file) {
  const std::string path = task.tracee.proc("fd/" + std::to_string(first_descriptor(task)));
  return ::stat(path.c_str(), &file) == 0;
}

constexpr unsigned kPseudoTerminals = 136;  // their major number

}  // namespace

Descriptors::Descriptors(const Task& supervisor) {
  for (const auto& entry : std::filesystem::directory_iterator(supervisor.tracee.proc("fd"))) {
    struct stat file {};
    if (::stat(entry.path().c_str(), &file) != 0) continue;
    if (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || S_ISCHR(file.st_mode))
      outside_.emplace(file.st_dev, file.st_ino);
  }
}

Descriptors::Kind Descriptors::kind_of(const Task& task) const {
  struct stat file {};
  // A process that has changed its user may be closed to us, and then anything may block.
  if (!stat_descriptor(task, file)) return errno == ENOENT ? Kind::kFile : Kind::kChannel;
  if (outside_.contains({file.st_dev, file.st_ino})) return Kind::kOutside;
  switch (file.st_mode & S_IFMT) {
    case S_IFSOCK: return Kind::kSocket;
    case S_IFIFO: return Kind::kChannel;
    case 0: return Kind::kEvents;
    case S_IFCHR: break;
    default: return Kind::kFile;
  }
  constexpr unsigned kMemoryDevices = 1;
  if (file.st_rdev == makedev(kMemoryDevices, 8) || file.st_rdev == makedev(kMemoryDevices, 9))
    return Kind::kRandom;
  // A launcher may give its ranks terminals of their own.
  const bool is_pty = file.st_rdev == makedev(5, 2) || major(file.st_rdev) == kPseudoTerminals;
  return is_pty ? Kind::kChannel : Kind::kOutside;
}

// A first thread that has ended has no descriptors. Since Linux 6.9 any other can be named.
Fd borrow(pid_t process, pid_t thread, int fd) {
  const auto from = [&](pid_t id, int flags) {
    const Fd handle(static_cast<int>(::syscall(SYS_pidfd_open, id, flags)));
    return Fd(handle ? static_cast<int>(::syscall(SYS_pidfd_getfd, handle.get(), fd, 0)) : -1);
  };
  constexpr int kOfThread = O_EXCL;  // PIDFD_THREAD
  Fd copy = from(process, 0);
  return copy || thread == process ? std::move(copy) : from(thread, kOfThread);
}

bool send_at_once(const Task& task) {
  const int on = 1;
  const Fd socket = borrow(task, first_descriptor(task));
  return !socket || ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0;
}

std::optional<timespec> socket_limit(const Task& task) {
  timeval limit{};
  socklen_t size = sizeof limit;
  ::getsockopt(borrow(task, first_descriptor(task)).get(), SOL_SOCKET,
               task.call().kind == SystemCall::Kind::kRead ? SO_RCVTIMEO : SO_SNDTIMEO, &limit,
               &size);
  if (limit.tv_sec == 0 && limit.tv_usec == 0) return std::nullopt;
  return timespec{limit.tv_sec, limit.tv_usec * 1000};
}

std::optional<unsigned> pseudo_terminal(const Task& task) {
  struct stat file {};
  if (!stat_descriptor(task, file) || major(file.st_rdev) != kPseudoTerminals) return std::nullopt;
  return minor(file.st_rdev);
}

bool opens_pipe(const Task& task) {
  const Registers& call = task.registers;
  if (call.call() != SYS_open && call.call() != SYS_openat) return false;
  const std::string bytes =
      task.memory().read(call.argument(call.call() == SYS_open ? 0 : 1), PATH_MAX);
  const std::string path = bytes.substr(0, bytes.find('\0'));
  std::error_code ignored;
  return std::filesystem::is_fifo(task.tracee.proc(path.starts_with('/') ? "root" : "cwd/") + path,
                                  ignored);
}

}  // namespace fabric::scheduler
