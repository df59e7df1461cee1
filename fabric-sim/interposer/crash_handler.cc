// The handler stands only where the default action would, and then lets that action happen. The
// program cannot see it, since runtimes set their own handlers only where they find none. One that
// has its own, as Open MPI and UCX do, mostly ends by asking for the default and raising the signal
// again. So the handler comes back whenever the default is asked for.
#include "interposer/crash_handler.h"

#include <atomic>
#include <cerrno>
#include <csetjmp>
#include <csignal>

#include "interposer/loader/next.h"
#include "shared/trace/stack.h"

namespace fabric::interposer {
namespace {

constinit bool catching_crashes = false;

// One thread at a time uses these. They are not on its stack, which may be a small one for signals.
constinit std::atomic<pid_t> crashing_thread{0};
constinit trace::Stack crash_stack;
constinit trace::StackText crash_text;
sigjmp_buf broken_stack;

void on_crash(int signal, siginfo_t* info, void* context);

bool is_our_handler(sighandler_t handler) {
  return reinterpret_cast<void*>(handler) == reinterpret_cast<void*>(on_crash);
}

struct sigaction take_signal(int signal) {
  struct sigaction ours {};
  struct sigaction before {};
  ours.sa_sigaction = on_crash;
  ours.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
  FABRIC_NEXT(sigaction)(signal, &ours, &before);
  return before;
}

void take_if_default(int signal) {
  if (!catching_crashes || !board::is_crash(signal)) return;
  struct sigaction present {};
  if (FABRIC_NEXT(sigaction)(signal, nullptr, &present) == 0 && present.sa_handler == SIG_DFL) {
    take_signal(signal);
  }
}

// A stack that the program has smashed makes the unwinder fault. That must not become the crash.
void send_own_stack(int signal) {
  const struct sigaction programs = take_signal(SIGSEGV);
  sigset_t fault;
  sigemptyset(&fault);
  sigaddset(&fault, SIGSEGV);
  ::pthread_sigmask(SIG_UNBLOCK, &fault, nullptr);  // until the handler returns
  if (sigsetjmp(broken_stack, 0) == 0) crash_stack.capture();
  FABRIC_NEXT(sigaction)(SIGSEGV, &programs, nullptr);
  crash_text.clear();
  crash_text.add(crash_stack.addresses().subspan(crash_stack.interrupted));
  tell_of_own_crash(signal, crash_text.text());
}

// Then a core file, or a debugger, has the fault just as it would without us.
bool comes_again_by_itself(int signal, const siginfo_t& info) {
  return info.si_code > 0 && info.si_code != SI_KERNEL &&
         (signal == SIGSEGV || signal == SIGILL || signal == SIGFPE ||
          (signal == SIGBUS && info.si_code != BUS_MCEERR_AO));
}

void on_crash(int signal, siginfo_t* info, void* /*context*/) {
  const pid_t self = ::gettid();
  if (crashing_thread == self) siglongjmp(broken_stack, 1);
  const int callers_errno = errno;
  if (pid_t nobody = 0; crashing_thread.compare_exchange_strong(nobody, self)) {
    send_own_stack(signal);
    crashing_thread = 0;
  } else {
    const timespec second{.tv_sec = 1};  // in which the first to crash ends the process
    ::syscall(SYS_nanosleep, &second, nullptr);
  }
  FABRIC_NEXT(signal)(signal, SIG_DFL);
  if (!comes_again_by_itself(signal, *info)) {
    sigset_t until_return;
    sigemptyset(&until_return);
    sigaddset(&until_return, signal);
    ::pthread_sigmask(SIG_BLOCK, &until_return, nullptr);
    ::tgkill(::getpid(), self, signal);
  }
  errno = callers_errno;
}

sighandler_t after_setting(int signal, sighandler_t old) {
  take_if_default(signal);
  return is_our_handler(old) ? SIG_DFL : old;
}

[[gnu::constructor]] void find_signal_calls() {
  [](auto...) {}(FABRIC_NEXT(sigaction), FABRIC_NEXT(signal), FABRIC_NEXT(__sysv_signal),
                 FABRIC_NEXT(raise));
}

}  // namespace

void catch_crashes() {
  catching_crashes = true;
  for (const board::CrashSignal& crash : board::kCrashSignals) take_if_default(crash.number);
}

FABRIC_HOOK int sigaction(int number, const struct sigaction* action,
                          struct sigaction* old) noexcept {
  const int result = FABRIC_NEXT(sigaction)(number, action, old);
  if (result == 0 && action != nullptr) take_if_default(number);
  if (result == 0 && old != nullptr && is_our_handler(old->sa_handler)) *old = {};
  return result;
}

FABRIC_HOOK sighandler_t signal(int number, sighandler_t handler) noexcept {
  return after_setting(number, FABRIC_NEXT(signal)(number, handler));
}

// What signal() is in strict ISO C.
FABRIC_HOOK sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return after_setting(number, FABRIC_NEXT(__sysv_signal)(number, handler));
}

// With SA_RESETHAND, the kernel has put the default back.
FABRIC_HOOK int raise(int number) noexcept {
  take_if_default(number);
  return FABRIC_NEXT(raise)(number);
}

}  // namespace fabric::interposer
