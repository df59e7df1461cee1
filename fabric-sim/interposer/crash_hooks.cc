// Tells the supervisor of each program that starts in the run, and of each crash.
//
// Only a parent learns how a process ended, so the hooks are on the calls that wait for one. That
// leaves the program's signal handlers, its sanitizer and its debugger alone, and it does not
// matter what they did first. A process for which nobody in the run will wait has to speak for
// itself: it alone gets handlers of ours, which raise the signal again.
//
// Programs wait inside signal handlers. So all is made ready at load, and the hooks then need only
// system calls.
#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>

#include "base/fd.h"
#include "interposer/loader/next.h"
#include "shared/board/mark.h"
#include "shared/board/process_notice.h"

namespace fabric::interposer {
namespace {

constinit std::array<char, PATH_MAX> notice_pipe{};
constinit board::ProcessNotice own_notice{};

// Opened for reading too, so that a supervisor which has gone brings no SIGPIPE.
void send_notice(pid_t pid, int signal, int wait_options = 0) {
  if (own_notice.node == 0) return;
  const int callers_errno = errno;
  board::ProcessNotice notice = own_notice;
  notice.writer = ::getpid();
  notice.pid = pid;
  notice.signal = signal;
  notice.may_be_thread = (wait_options & (__WALL | __WCLONE)) != 0;
  if (const Fd pipe(static_cast<int>(
          ::syscall(SYS_openat, AT_FDCWD, notice_pipe.data(), O_RDWR | O_NONBLOCK | O_CLOEXEC)));
      pipe) {
    ::syscall(SYS_write, pipe.get(), &notice, sizeof notice);
  }
  errno = callers_errno;
}

int examine_status(pid_t child, int status, int options = 0) {
  if (WIFSIGNALED(status) && board::is_crash(WTERMSIG(status))) {
    send_notice(child, WTERMSIG(status), options);
  }
  return status;
}

// The caller may not want the status, and we do.
template <typename Wait>
pid_t wait_and_examine(int* status, int options, Wait wait) {
  int own = 0;
  if (status == nullptr) status = &own;
  const pid_t child = wait(status);
  if (child > 0) examine_status(child, *status, options);
  return child;
}

void tell_of_own_crash(int signal) {
  send_notice(::getpid(), signal);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void catch_own_crashes() {
  for (const board::CrashSignal& crash : board::kCrashSignals) {
    struct sigaction action {};
    if (::sigaction(crash.number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = tell_of_own_crash;
    action.sa_flags = SA_NODEFER | SA_ONSTACK;
    ::sigaction(crash.number, &action, nullptr);
  }
}

// A server that forks for each client often leaves its children to the kernel, which keeps no
// status. A child inherits the setting.
void catch_own_crashes_if_parent_ignores_them() {
  struct sigaction action {};
  ::sigaction(SIGCHLD, nullptr, &action);
  if (action.sa_handler == SIG_IGN || (action.sa_flags & SA_NOCLDWAIT) != 0) catch_own_crashes();
}

[[gnu::constructor]] void announce_program() {
  const int callers_errno = errno;
  own_notice.node = board::mark_from_environment();
  if (own_notice.node != 0) {
    std::snprintf(notice_pipe.data(), notice_pipe.size(), "%s%s", std::getenv("FABRIC_RUN"),
                  board::kNoticePipe.data());
    std::strncpy(own_notice.name.data(), program_invocation_short_name, own_notice.name.size() - 1);
    own_notice.parent = ::getppid();
    send_notice(::getpid(), 0);

    const char* const visitor = std::getenv(board::kVisitorVariable);
    if (visitor != nullptr && std::atoi(visitor) == ::getpid()) catch_own_crashes();
    catch_own_crashes_if_parent_ignores_them();
    ::pthread_atfork(nullptr, nullptr, catch_own_crashes_if_parent_ignores_them);
  }
  next_address<"sigaction", find_next>();
  next_address<"signal", find_next>();
  next_address<"wait4", find_next>();
  next_address<"waitpid", find_next>();
  next_address<"waitid", find_next>();
  errno = callers_errno;
}

}  // namespace

FABRIC_HOOK pid_t waitpid(pid_t pid, int* status, int options) {
  return wait_and_examine(status, options,
                          [&](int* to) { return FABRIC_NEXT(waitpid)(pid, to, options); });
}

FABRIC_HOOK pid_t wait(int* status) { return waitpid(-1, status, 0); }

// Under other names, since libc declares these two noexcept, and yet lets a thread be cancelled in
// them.
FABRIC_HOOK pid_t wait4_hook(pid_t pid, int* status, int options, rusage* usage) asm("wait4");
FABRIC_HOOK pid_t wait3_hook(int* status, int options, rusage* usage) asm("wait3");

pid_t wait4_hook(pid_t pid, int* status, int options, rusage* usage) {
  const auto next = reinterpret_cast<decltype(&wait4_hook)>(next_address<"wait4", find_next>());
  return wait_and_examine(status, options, [&](int* to) { return next(pid, to, options, usage); });
}

pid_t wait3_hook(int* status, int options, rusage* usage) {
  return wait4_hook(-1, status, options, usage);
}

FABRIC_HOOK int waitid(idtype_t type, id_t id, siginfo_t* info, int options) {
  siginfo_t own{};
  if (info == nullptr) info = &own;
  const int result = FABRIC_NEXT(waitid)(type, id, info, options);
  if (result == 0 && (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED)) {
    examine_status(info->si_pid, W_EXITCODE(0, info->si_status), options);
  }
  return result;
}

// Runtimes set their own handlers only where they find none, and others put back what they found.
FABRIC_HOOK int sigaction(int number, const struct sigaction* action,
                          struct sigaction* old) noexcept {
  const int result = FABRIC_NEXT(sigaction)(number, action, old);
  if (result == 0 && old != nullptr && old->sa_handler == tell_of_own_crash) *old = {};
  return result;
}

FABRIC_HOOK sighandler_t signal(int number, sighandler_t handler) noexcept {
  const sighandler_t old = FABRIC_NEXT(signal)(number, handler);
  return old == tell_of_own_crash ? SIG_DFL : old;
}

// These wait inside libc, where no hook reaches.
FABRIC_HOOK int system(const char* command) {
  return examine_status(0, FABRIC_NEXT(system)(command));
}

FABRIC_HOOK int pclose(FILE* stream) { return examine_status(0, FABRIC_NEXT(pclose)(stream)); }

}  // namespace fabric::interposer
