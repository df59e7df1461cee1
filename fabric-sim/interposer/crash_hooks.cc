// Tells the supervisor of each program that starts in the run, and of each crash.
//
// Only a parent learns how a process ended, so the hooks are on the calls that wait for one. So it
// does not matter what the program's signal handlers, its sanitizer or its debugger did first. Our
// own handler (crash_handler.cc) only adds the stack, unless nobody in the run will wait for the
// process: then it has to speak for itself.
//
// Programs wait inside signal handlers. So all is made ready at load, and the hooks then need only
// system calls.
#include <fcntl.h>
#include <pthread.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>

#include "base/fd.h"
#include "interposer/crash_handler.h"
#include "interposer/loader/next.h"
#include "interposer/process.h"
#include "shared/board/mark.h"
#include "shared/board/process_notice.h"

namespace fabric::interposer {
namespace {

constinit std::array<char, PATH_MAX> notice_pipe{};
constinit board::ProcessNotice own_notice{};

constinit bool unawaited = false;

// Opened for reading too, so that a supervisor which has gone brings no SIGPIPE.
void write_notice(board::ProcessNotice notice, std::string_view stack = {}) {
  if (notice.node == 0) return;
  const int callers_errno = errno;
  notice.writer = ::getpid();
  notice.stack_size = static_cast<unsigned>(stack.size());
  const std::array<iovec, 2> parts{
      {{&notice, sizeof notice}, {const_cast<char*>(stack.data()), stack.size()}}};
  if (const Fd pipe(static_cast<int>(
          ::syscall(SYS_openat, AT_FDCWD, notice_pipe.data(), O_RDWR | O_NONBLOCK | O_CLOEXEC)));
      pipe) {
    ::syscall(SYS_writev, pipe.get(), parts.data(), parts.size());
  }
  errno = callers_errno;
}

void send_notice(pid_t pid, int signal, int wait_options = 0) {
  board::ProcessNotice notice = own_notice;
  notice.pid = pid;
  notice.signal = signal;
  notice.may_be_thread = (wait_options & (__WALL | __WCLONE)) != 0;
  write_notice(notice);
}

int examine_status(pid_t child, int status, int options = 0) {
  if (WIFSIGNALED(status) && board::is_crash(WTERMSIG(status))) {
    send_notice(child, WTERMSIG(status), options);
  } else if (child != 0 && (WIFEXITED(status) || WIFSIGNALED(status))) {
    write_notice({.node = own_notice.node,
                  .pid = child,
                  .news = board::ProcessNotice::News::kEnded,
                  .wait_status = status});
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

// A server that forks for each client often leaves its children to the kernel, which keeps no
// status. A child inherits the setting.
void see_if_parent_ignores_children() {
  struct sigaction action {};
  ::sigaction(SIGCHLD, nullptr, &action);
  if (action.sa_handler == SIG_IGN || (action.sa_flags & SA_NOCLDWAIT) != 0) unawaited = true;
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
    unawaited = visitor != nullptr && std::atoi(visitor) == ::getpid();
    see_if_parent_ignores_children();
    ::pthread_atfork(nullptr, nullptr, see_if_parent_ignores_children);
    catch_crashes();
  }
  next_address<"wait4", find_next>();
  next_address<"waitpid", find_next>();
  next_address<"waitid", find_next>();
  errno = callers_errno;
}

}  // namespace

void introduce_program() {
  const char* rank = nullptr;
  // Those of Open MPI, other PMIx launchers, MPICH, and PyTorch.
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "RANK"}) {
    if (rank == nullptr) rank = std::getenv(name);
  }
  run().trace().write_detail({.kind = trace::Kind::kProgram,
                              .name = "opens",
                              .op = rank != nullptr ? rank : "",
                              .detail = own_notice.name.data()});
  write_notice({.node = own_notice.node, .news = board::ProcessNotice::News::kOpens});
}

void tell_of_own_crash(int signal, std::string_view stack) {
  board::ProcessNotice notice = own_notice;
  notice.pid = ::getpid();
  notice.signal = signal;
  notice.thread = ::gettid();
  if (!stack.empty()) write_notice(notice, stack);
  if (unawaited) write_notice(notice);
}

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
  } else if (result == 0 && info->si_code == CLD_EXITED) {
    examine_status(info->si_pid, W_EXITCODE(info->si_status, 0), options);
  }
  return result;
}

// These wait inside libc, where no hook reaches.
FABRIC_HOOK int system(const char* command) {
  return examine_status(0, FABRIC_NEXT(system)(command));
}

FABRIC_HOOK int pclose(FILE* stream) { return examine_status(0, FABRIC_NEXT(pclose)(stream)); }

}  // namespace fabric::interposer
