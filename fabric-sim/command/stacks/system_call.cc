#include "command/stacks/system_call.h"

#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "command/launch/files.h"

namespace fabric::stacks {
namespace {

std::string descriptor_in_words(pid_t thread, unsigned long descriptor) {
  std::error_code ignored;
  std::string file =
      std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", thread, descriptor), ignored);
  if (file.starts_with("socket:")) return "a socket";
  if (file.starts_with("pipe:")) return "a pipe";
  return file.starts_with('/') ? file : "a descriptor";
}

// pthread_join() waits on a word that holds the other thread's ID, and that the kernel clears.
std::string futex_in_words(pid_t thread, unsigned long operation, unsigned long value) {
  const bool joins = (operation & FUTEX_PRIVATE_FLAG) == 0 &&
                     launch::exists(fmt::format("/proc/{}/task/{}", thread, value));
  return joins ? "the end of another thread" : "a lock, a condition or a semaphore";
}

}  // namespace

SystemCall system_call_of(pid_t thread) {
  // The number of the call, and then its arguments.
  std::string text = launch::try_read_file(fmt::format("/proc/{}/syscall", thread)).value_or("");
  char* rest = text.data();
  const long number = std::strtol(rest, &rest, 10);
  if (rest == text.data() || number < 0) return {};
  std::array<unsigned long, 3> arguments{};
  for (unsigned long& argument : arguments) argument = std::strtoul(rest, &rest, 16);

  const auto on_descriptor = [&](const char* name) {
    return SystemCall{name, descriptor_in_words(thread, arguments[0])};
  };
  const auto on_several = [](const char* name, unsigned long count) {
    return count == 0 ? SystemCall{"nanosleep"} : SystemCall{name, "descriptors"};
  };
  switch (number) {
    case SYS_read:
    case SYS_readv: return on_descriptor("read");
    case SYS_write:
    case SYS_writev: return on_descriptor("write");
    case SYS_recvfrom:
    case SYS_recvmsg: return on_descriptor("recv");
    case SYS_sendto:
    case SYS_sendmsg: return on_descriptor("send");
    case SYS_accept:
    case SYS_accept4: return on_descriptor("accept");
    case SYS_connect: return on_descriptor("connect");
    case SYS_openat: return {"open"};
#ifdef SYS_poll
    case SYS_pause: return {"pause", "a signal"};
    case SYS_select: return on_several("select", arguments[0]);
    case SYS_epoll_wait: return {"epoll_wait", "descriptors"};
    case SYS_poll:
#endif
    case SYS_ppoll: return on_several("poll", arguments[1]);
    case SYS_pselect6: return on_several("select", arguments[0]);
    case SYS_epoll_pwait: return {"epoll_wait", "descriptors"};
    case SYS_futex: return {"futex", futex_in_words(thread, arguments[1], arguments[2])};
    case SYS_nanosleep:
    case SYS_clock_nanosleep: return {"nanosleep"};
    case SYS_wait4:
    case SYS_waitid: return {"waitpid", "a child"};
    case SYS_rt_sigsuspend: return {"sigsuspend", "a signal"};
    case SYS_rt_sigtimedwait: return {"sigwait", "a signal"};
    default: return {fmt::format("system call {}", number)};
  }
}

}  // namespace fabric::stacks
