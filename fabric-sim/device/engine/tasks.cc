#include "device/engine/tasks.h"

#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/task_stat.h"

namespace fabric::engine {
namespace {

// libc tells a thread's ID only as part of the number of its clock.
pid_t id_of(const void* thread) {
  const auto distance = static_cast<const char*>(thread) - static_cast<const char*>(this_thread());
  clockid_t clock = 0;
  return ::pthread_getcpuclockid(::pthread_self() + distance, &clock) == 0 ? ~(clock >> 3) : 0;
}

template <typename Data = long>
bool trace(long request, pid_t thread, Data data = 0, long address = 0) {
  return ::syscall(SYS_ptrace, request, static_cast<long>(thread), address, data) == 0;
}

// The signal that the thread has stopped to take, zero for any other stop, or -1 if it has died.
long next_stop(pid_t thread) {
  int status = 0;
  if (::syscall(SYS_wait4, thread, &status, __WALL, nullptr) < 0 || !WIFSTOPPED(status)) return -1;
  const bool is_event = status >> 16 != 0 || WSTOPSIG(status) == (SIGTRAP | 0x80);
  return is_event ? 0 : WSTOPSIG(status);
}

// Whether it is about to make a call that would keep, pass on or replace the mask that we gave it.
bool needs_own_mask(pid_t thread) {
  __ptrace_syscall_info call{};
  ::syscall(SYS_ptrace, PTRACE_GET_SYSCALL_INFO, static_cast<long>(thread), sizeof call, &call);
  const auto number = call.op == PTRACE_SYSCALL_INFO_ENTRY ? call.entry.nr : SYS_getpid;
  return number == SYS_clone || number == SYS_clone3 || number == SYS_rt_sigreturn ||
         number == SYS_rt_sigprocmask;
}

}  // namespace

void let_stopped_holder_finish(const OwnedLock& lock) {
  const void* holder = lock.holder();
  if (holder == nullptr) return;
  const pid_t thread = id_of(holder);
  const bool stopped_by_signal = TaskStat(TaskStat::open(thread, thread)).state() == 'T';
  if (!stopped_by_signal || !trace(PTRACE_SEIZE, thread, 0L + PTRACE_O_TRACESYSGOOD)) {
    return;
  }
  trace(PTRACE_INTERRUPT, thread);
  long signal = next_stop(thread);

  // Signals that were sent to the stopped process must go on waiting.
  std::uint64_t blocked = 0;
  const std::uint64_t all = ~std::uint64_t{0};
  const bool masked = trace(PTRACE_GETSIGMASK, thread, &blocked, sizeof blocked) &&
                      trace(PTRACE_SETSIGMASK, thread, &all, sizeof all);
  while (masked && lock.holder() == holder && (signal == 0 || signal == SIGSTOP) &&
         !needs_own_mask(thread) && trace(PTRACE_SYSCALL, thread, signal)) {
    signal = next_stop(thread);
  }
  if (masked) trace(PTRACE_SETSIGMASK, thread, &blocked, sizeof blocked);
  trace(PTRACE_DETACH, thread, signal);  // It stops again, with the rest of its process.
}

}  // namespace fabric::engine
