// Hooks on getrlimit and its kin. The sanitizers' runtimes call them while they start, so this file
// is built as loader/dlsym_hooks.cc is, and calls nothing else of ours for any other limit.
#include <dlfcn.h>
#include <unistd.h>

#include "base/hook.h"
#include "interposer/memlock.h"

namespace fabric::interposer {
namespace {

static_assert(sizeof(rlimit) == sizeof(rlimit64));

// The child of a vfork sets limits, and must not be the one to call dlsym.
decltype(&::prlimit) next_prlimit = nullptr;
[[gnu::constructor]] void look_up_prlimit() {
  next_prlimit = reinterpret_cast<decltype(&::prlimit)>(dlsym(RTLD_NEXT, "prlimit"));
}

int change_limit(pid_t process, __rlimit_resource resource, const void* wanted, void* old) {
  const auto* const in = static_cast<const rlimit*>(wanted);
  auto* const out = static_cast<rlimit*>(old);
  if (resource == RLIMIT_MEMLOCK && (process == 0 || process == getpid()))
    return change_memlock(in, out);
  if (next_prlimit == nullptr) look_up_prlimit();
  return next_prlimit(process, resource, in, out);
}

}  // namespace

FABRIC_HOOK int getrlimit(__rlimit_resource_t resource, rlimit* old) noexcept {
  return change_limit(0, static_cast<__rlimit_resource>(resource), nullptr, old);
}
FABRIC_HOOK int getrlimit64(__rlimit_resource_t resource, rlimit64* old) noexcept {
  return change_limit(0, static_cast<__rlimit_resource>(resource), nullptr, old);
}
FABRIC_HOOK int setrlimit(__rlimit_resource_t resource, const rlimit* wanted) noexcept {
  return change_limit(0, static_cast<__rlimit_resource>(resource), wanted, nullptr);
}
FABRIC_HOOK int setrlimit64(__rlimit_resource_t resource, const rlimit64* wanted) noexcept {
  return change_limit(0, static_cast<__rlimit_resource>(resource), wanted, nullptr);
}
FABRIC_HOOK int prlimit(pid_t process, __rlimit_resource resource, const rlimit* wanted,
                        rlimit* old) noexcept {
  return change_limit(process, resource, wanted, old);
}
FABRIC_HOOK int prlimit64(pid_t process, __rlimit_resource resource, const rlimit64* wanted,
                          rlimit64* old) noexcept {
  return change_limit(process, resource, wanted, old);
}

}  // namespace fabric::interposer
