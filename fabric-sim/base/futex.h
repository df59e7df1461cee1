// Sleeping on a word of this process's memory. Neither call changes errno or can be cancelled.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>

namespace fabric {

// Returns at once unless the word holds `seen`, and may return early.
inline void futex_wait(std::atomic<std::uint32_t>& word, std::uint32_t seen,
                       const timespec* timeout = nullptr) {
  const int error = errno;
  ::syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, seen, timeout);
  errno = error;
}

// Moves the word on, and wakes that many of its sleepers.
inline void futex_advance(std::atomic<std::uint32_t>& word, int sleepers) {
  ++word;
  ::syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, sleepers);
}

}  // namespace fabric
