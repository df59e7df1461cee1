// Tells the user that the fabric itself lacks something, which an errno or a lost packet would not.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <exception>

namespace fabric::link {

// Once in a process: the cause tends to last.
inline void complain(const std::exception& error) noexcept {
  static std::atomic<bool> complained = false;
  if (complained.exchange(true)) return;
  std::array<char, 512> line;
  const int size = std::snprintf(line.data(), line.size(),
                                 "fabric-sim: the device of process %d failed: %.400s\n",
                                 ::getpid(), error.what());
  ::syscall(SYS_write, STDERR_FILENO, line.data(), size);
}

}  // namespace fabric::link
