#include "device/engine/sandbox.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "base/fd.h"

namespace fabric::engine {
namespace {

// By bare system calls, since the standby's keeper asks.
int count_seccomp_filters() {
  if (::syscall(SYS_prctl, PR_GET_SECCOMP, 0L, 0L, 0L, 0L) <= 0) return 0;
  const Fd status(static_cast<int>(
      ::syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC)));
  std::array<char, 8192> text{};
  ::syscall(SYS_read, status.get(), text.data(), text.size() - 1);
  constexpr std::string_view kField = "\nSeccomp_filters:";
  const char* const field = std::strstr(text.data(), kField.data());
  // A filter may keep us from reading that.
  return field != nullptr ? std::atoi(field + kField.size()) : -1;
}

const int inherited_filters = count_seccomp_filters();

}  // namespace

bool has_own_sandbox() { return count_seccomp_filters() != inherited_filters; }

}  // namespace fabric::engine
