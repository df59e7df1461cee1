// System calls of our own that the scheduler of an --exact run need not stop for, since they never
// block, and wake no thread but an adapter or the supervisor. It knows them by the upper half of
// their descriptor, which the kernel ignores.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace fabric {

inline constexpr std::uint32_t kUnseenMark = 0x7ab5fab5;

// In a process of such a run: where to say that one of those calls may have woken an adapter.
inline constinit bool* woke_adapter = nullptr;

// The first argument of the call.
inline long unseen(int fd) { return woke_adapter != nullptr ? long{kUnseenMark} << 32 | fd : fd; }

inline long read_unseen(int fd, void* data, std::size_t size) {
  return ::syscall(SYS_read, unseen(fd), data, size);
}

}  // namespace fabric
