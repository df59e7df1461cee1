// The libc calls that take a descriptor. For one that is not ours they add two loads.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "device/libc/hook.h"
#include "device/uabi/kernel.h"

namespace {

using fabric::uabi::Descriptors;
using fabric::uabi::Kernel;

bool is_ours(int fd) { return Descriptors::find(fd) != nullptr; }

void before_closing(unsigned first, unsigned last) {
  for (int fd = Descriptors::next(first); fd >= 0 && static_cast<unsigned>(fd) <= last;
       fd = Descriptors::next(fd + 1)) {
    Kernel::note_close(fd);
  }
}

// dup2 and dup3 close their target, but only if they succeed.
template <typename Call>
int duplicate_onto(int fd, int target, Call call) {
  if (fd != target && is_ours(target) && ::syscall(SYS_fcntl, fd, F_GETFD) >= 0) {
    Kernel::note_close(target);
  }
  const int result = call();
  if (result >= 0 && result != fd && is_ours(fd)) Kernel::note_duplicate(fd, result);
  return result;
}

int control(decltype(&fcntl) real, int fd, int command, void* argument) {
  if (command != F_DUPFD && command != F_DUPFD_CLOEXEC) return real(fd, command, argument);
  return duplicate_onto(fd, -1, [&] { return real(fd, command, argument); });
}

// libibverbs makes sure that what it opened is a character device.
template <typename Stat>
int as_device(int fd, Stat* status, int result) {
  const fabric::uabi::File* file = result == 0 ? Descriptors::find(fd) : nullptr;
  if (const auto number = file != nullptr ? file->device_number() : std::nullopt) {
    status->st_mode = S_IFCHR | 0666;
    status->st_rdev = *number;
    status->st_size = 0;
  }
  return result;
}

// Signal handlers and the children of vfork use these, and must not be the ones to call dlsym.
[[gnu::constructor]] void look_up_early() {
  FABRIC_NEXT(read);
  FABRIC_NEXT(write);
  FABRIC_NEXT(close);
  FABRIC_NEXT(dup2);
}

[[gnu::destructor]] void leave_fabric() { Kernel::before_exit(); }

}  // namespace

FABRIC_HOOK ssize_t write(int fd, const void* data, size_t size) {
  if (!is_ours(fd)) return FABRIC_NEXT(write)(fd, data, size);
  return Kernel::write(fd, {static_cast<const std::byte*>(data), size}, FABRIC_NEXT(read));
}

FABRIC_HOOK ssize_t read(int fd, void* data, size_t size) {
  if (!is_ours(fd)) return FABRIC_NEXT(read)(fd, data, size);
  return Kernel::read(fd, {static_cast<std::byte*>(data), size}, FABRIC_NEXT(read));
}

FABRIC_HOOK ssize_t __read_chk(int fd, void* data, size_t size, size_t room) {
  if (!is_ours(fd) || size > room) return FABRIC_NEXT(__read_chk)(fd, data, size, room);
  return Kernel::read(fd, {static_cast<std::byte*>(data), size}, FABRIC_NEXT(read));
}

FABRIC_HOOK int close(int fd) {
  if (is_ours(fd)) Kernel::note_close(fd);
  return FABRIC_NEXT(close)(fd);
}

FABRIC_HOOK int close_range(unsigned first, unsigned last, int flags) noexcept {
  if ((flags & CLOSE_RANGE_CLOEXEC) == 0) before_closing(first, last);
  return FABRIC_NEXT(close_range)(first, last, flags);
}

FABRIC_HOOK void closefrom(int first) noexcept {
  before_closing(std::max(first, 0), ~0U);
  FABRIC_NEXT(closefrom)(first);
}

FABRIC_HOOK int dup(int fd) noexcept {
  return duplicate_onto(fd, -1, [&] { return FABRIC_NEXT(dup)(fd); });
}

FABRIC_HOOK int dup2(int fd, int target) noexcept {
  return duplicate_onto(fd, target, [&] { return FABRIC_NEXT(dup2)(fd, target); });
}

FABRIC_HOOK int dup3(int fd, int target, int flags) noexcept {
  return duplicate_onto(fd, target, [&] { return FABRIC_NEXT(dup3)(fd, target, flags); });
}

FABRIC_HOOK int fcntl(int fd, int command, ...) {
  return control(FABRIC_NEXT(fcntl), fd, command, FABRIC_ARGUMENT_AFTER(command, void*));
}

FABRIC_HOOK int fcntl64(int fd, int command, ...) {
  return control(FABRIC_NEXT(fcntl64), fd, command, FABRIC_ARGUMENT_AFTER(command, void*));
}

FABRIC_HOOK int fstat(int fd, struct stat* status) noexcept {
  return as_device(fd, status, FABRIC_NEXT(fstat)(fd, status));
}

FABRIC_HOOK int fstat64(int fd, struct stat64* status) noexcept {
  return as_device(fd, status, FABRIC_NEXT(fstat64)(fd, status));
}

// What programs built before glibc 2.33 call. On 64-bit Linux there is one version of the
// structure. They go past plain fstat, which ThreadSanitizer would send back here.
FABRIC_HOOK int __fxstat(int /*version*/, int fd, struct stat* status) {
  return as_device(fd, status, FABRIC_NEXT(fstat)(fd, status));
}
FABRIC_HOOK int __fxstat64(int /*version*/, int fd, struct stat64* status) {
  return as_device(fd, status, FABRIC_NEXT(fstat64)(fd, status));
}

#ifndef __SANITIZE_THREAD__
// ThreadSanitizer would see the device's copies, but not the completion that orders them.
FABRIC_HOOK const char* __tsan_default_suppressions() {
  return "called_from_lib:libfabric-sim-device.so\n";
}
#endif
