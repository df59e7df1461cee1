// The calls through which a program could notice a standby: see engine/standby.h.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "device/engine/standby.h"
#include "device/libc/hook.h"

namespace {

using fabric::engine::Standby;

// `call` is given a place for the status, and returns a process ID.
template <typename Call>
pid_t wait_with(int* status, Call call) {
  int own = 0;
  if (status == nullptr) status = &own;
  const pid_t child = call(status);
  if (child > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status))) Standby::await_end(child);
  return child;
}

// What this process had open before exec is closed once that program's standby has gone.
// Signal handlers wait for children, and must not be the ones to call dlsym.
[[gnu::constructor]] void after_exec() {
  Standby::await_end(::getpid());
  FABRIC_NEXT(waitpid);
}

}  // namespace

FABRIC_HOOK pid_t wait(int* status) { return wait_with(status, FABRIC_NEXT(wait)); }

FABRIC_HOOK pid_t waitpid(pid_t which, int* status, int options) {
  return wait_with(status, [&](int* into) { return FABRIC_NEXT(waitpid)(which, into, options); });
}

FABRIC_HOOK pid_t wait3(int* status, int options, rusage* usage) noexcept {
  return wait_with(status, [&](int* into) { return FABRIC_NEXT(wait3)(into, options, usage); });
}

FABRIC_HOOK pid_t wait4(pid_t which, int* status, int options, rusage* usage) noexcept {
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
