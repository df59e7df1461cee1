#include "shared/board/reserve.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <string_view>

namespace fabric::board {
namespace {

// The kernel adds zero to the word, atomically. Where our own store would raise SIGBUS, it gets
// EFAULT.
bool can_store(std::uintptr_t word) {
  constexpr int kAddNothing = FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0);
  return ::syscall(SYS_futex, word, FUTEX_WAKE_OP, 0, 0L, word, kAddNothing) >= 0 ||
         errno != EFAULT;
}

void report_full_disk() {
  constexpr std::string_view kLine =
      "fabric-sim: No space left on device for the run's board, so rules may miss\n";
  static std::atomic<bool> complained = false;
  if (!complained.exchange(true)) ::syscall(SYS_write, STDERR_FILENO, kLine.data(), kLine.size());
}

}  // namespace

bool reserve_on_disk(const void* start, std::size_t size) noexcept {
  constexpr std::uintptr_t kSmallestPage = 4096;
  const int callers_errno = errno;
  const auto first = reinterpret_cast<std::uintptr_t>(start);
  bool room = true;
  for (std::uintptr_t at = first & ~std::uintptr_t{3}; room && at < first + size;
       at = (at | (kSmallestPage - 1)) + 1) {
    room = can_store(at);
  }
  if (!room) report_full_disk();
  errno = callers_errno;
  return room;
}

}  // namespace fabric::board
