#include "shared/board/board.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

namespace fabric::board {
namespace {

void wake_all(std::atomic<std::uint32_t>& word) {
  ::syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

void sleep_while(std::atomic<std::uint32_t>& word, std::uint32_t value, Instant deadline) {
  if (deadline <= Clock::now()) return;
  // Only the BITSET form takes a deadline on the monotonic clock, rather than a duration.
  const timespec until = to_timespec(deadline.time_since_epoch());
  ::syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, value,
            deadline == rules::kNever ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
}

}  // namespace

static_assert(std::atomic<std::uint64_t>::is_always_lock_free &&
                  std::atomic<Instant>::is_always_lock_free,
              "the board is shared between processes");

void Board::start_command(Instant now) {
  command_started_ = now;
  changed();
}

rules::Window Board::window(const RuleSlot& slot) const {
  return rules::window(slot.rule, {.command_started = command_started(),
                                   .added = slot.added,
                                   .first_fired = slot.first_fired.load()});
}

void Board::changed() {
  ++generation_;
  wake_all(generation_);
}

void Board::wait_for_change(std::uint32_t seen, Instant deadline) {
  sleep_while(generation_, seen, deadline);
}

void Board::mark_applied(Follower follower, std::uint32_t generation) {
  applied_[follower] = generation;
  wake_all(applied_[follower]);
}

bool Board::await_applied(Follower follower, Instant deadline) {
  std::atomic<std::uint32_t>& latest = applied_[follower];
  const std::uint32_t wanted = ++generation_;
  wake_all(generation_);
  for (std::uint32_t applied = latest; applied < wanted; applied = latest) {
    if (Clock::now() >= deadline) return false;
    sleep_while(latest, applied, deadline);
  }
  return true;
}

}  // namespace fabric::board
