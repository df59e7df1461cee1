// The calls through which a program could notice a standby: see engine/standby.h.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "device/libc/detour.h"
#include "device/libc/hook.h"
#include "device/uabi/kernel.h"

namespace {

using fabric::engine::Standby;
using fabric::uabi::Kernel;

// `call` is given a place for the status, and returns a process ID.
template <typename Call>
pid_t wait_with(int* status, Call call) {
  int own = 0;
  if (status == nullptr) status = &own;
  const pid_t child = call(status);
  if (child > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status))) Standby::await_end(child);
  return child;
}

// A standby would keep the program's descriptors open, and take its record locks away.
long execute(const char* path, char* const* arguments, char* const* environment) {
  const auto call = [&] { return ::syscall(SYS_execve, path, arguments, environment); };
  return Kernel::without_standby(std::cref(call));
}

// A standby must not keep privileges that its owner gives up, and could then not be killed.
template <typename... Ids>
int change_user(auto real, Ids... ids) {
  return static_cast<int>(Kernel::without_standby([&] { return real(ids...); }));
}

// Signal handlers wait for children, and must not be the ones to call dlsym or getenv.
[[gnu::constructor]] void hook_process_calls() {
  [](auto...) {}(FABRIC_NEXT(wait), FABRIC_NEXT(waitpid), FABRIC_NEXT(waitid), FABRIC_NEXT(wait3),
                 FABRIC_NEXT(wait4));
  Standby::await_end(0);
  // Every function of the exec family ends there.
  fabric::libc::install_detours({{"execve", reinterpret_cast<void*>(execute)}});
}

}  // namespace

FABRIC_HOOK pid_t wait(int* status) { return wait_with(status, FABRIC_NEXT(wait)); }

FABRIC_HOOK pid_t waitpid(pid_t which, int* status, int options) {
  return wait_with(status, [&](int* into) { return FABRIC_NEXT(waitpid)(which, into, options); });
}

// By other names, since libc's header denies that a thread can be cancelled in these two.
FABRIC_HOOK pid_t hooked_wait3(int* status, int options, rusage* usage) asm("wait3");
pid_t hooked_wait3(int* status, int options, rusage* usage) {
  return wait_with(status, [&](int* into) { return FABRIC_NEXT(wait3)(into, options, usage); });
}

FABRIC_HOOK pid_t hooked_wait4(pid_t which, int* status, int options, rusage* usage) asm("wait4");
pid_t hooked_wait4(pid_t which, int* status, int options, rusage* usage) {
  return wait_with(status,
                   [&](int* into) { return FABRIC_NEXT(wait4)(which, into, options, usage); });
}

FABRIC_HOOK int waitid(idtype_t kind, id_t which, siginfo_t* news, int options) {
  siginfo_t own{};
  if (news == nullptr) news = &own;
  const int result = FABRIC_NEXT(waitid)(kind, which, news, options);
  if (result == 0 && news->si_code >= CLD_EXITED && news->si_code <= CLD_DUMPED) {
    Standby::await_end(news->si_pid);
  }
  return result;
}

// The C name, with fixed arguments: on x86-64 and arm64 they are passed as variadic ones are.
FABRIC_HOOK int hooked_prctl(int option, long a, long b, long c, long d) asm("prctl");
int hooked_prctl(int option, long a, long b, long c, long d) {
  if (option == PR_SET_PTRACER) Standby::program_chose_tracer = true;
  return FABRIC_NEXT(prctl)(option, a, b, c, d);
}

FABRIC_HOOK int setuid(uid_t user) noexcept { return change_user(FABRIC_NEXT(setuid), user); }

FABRIC_HOOK int setreuid(uid_t real, uid_t effective) noexcept {
  return change_user(FABRIC_NEXT(setreuid), real, effective);
}

FABRIC_HOOK int setresuid(uid_t real, uid_t effective, uid_t saved) noexcept {
  return change_user(FABRIC_NEXT(setresuid), real, effective, saved);
}
