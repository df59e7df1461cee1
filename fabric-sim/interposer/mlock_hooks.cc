// A program that is told that it may lock any amount of memory must then be able to.
//
// On sim the host's smaller limit still binds the kernel. What that refuses is left unlocked, which
// shows only if the host swaps.
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "interposer/loader/next.h"
#include "interposer/memlock.h"
#include "interposer/process.h"

namespace fabric::interposer {
namespace {

bool promises_more_than_the_host() {
  rlimit shown{};
  return current_run() != nullptr && run().settings().host_memlock.rlim_cur != RLIM_INFINITY &&
         change_memlock(nullptr, &shown) == 0 && shown.rlim_cur == RLIM_INFINITY;
}

// ENOMEM is also the answer for a range that is not mapped, which msync tells apart.
int forgive_the_limit(int result, const void* address, std::size_t length) {
  if (result == 0 || (errno != ENOMEM && errno != EPERM) || !promises_more_than_the_host()) {
    return result;
  }
  const std::uintptr_t start = handle_of(address) / getpagesize() * getpagesize();
  return static_cast<int>(
      ::syscall(SYS_msync, start, handle_of(address) - start + length, MS_ASYNC));
}

}  // namespace

FABRIC_HOOK int mlock(const void* address, std::size_t length) noexcept {
  return forgive_the_limit(FABRIC_NEXT(mlock)(address, length), address, length);
}

FABRIC_HOOK int mlock2(const void* address, std::size_t length, unsigned flags) noexcept {
  return forgive_the_limit(FABRIC_NEXT(mlock2)(address, length, flags), address, length);
}

FABRIC_HOOK int mlockall(int flags) noexcept {
  // With MCL_FUTURE, the host's limit would fail a later mmap.
  if ((flags & MCL_FUTURE) != 0 && promises_more_than_the_host()) {
    flags = (flags & ~MCL_FUTURE) | MCL_CURRENT;
  }
  return forgive_the_limit(FABRIC_NEXT(mlockall)(flags), nullptr, 0);
}

}  // namespace fabric::interposer
