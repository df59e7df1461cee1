#include "scheduler/futexes.h"

#include <linux/futex.h>

#include <algorithm>

#include "scheduler/kernel_calls.h"

namespace fabric::scheduler {
namespace {

Address word_of(const Task& task) { return task.registers.argument(0); }

// In the order in which they began to wait, as the kernel would wake them.
std::vector<Task*> parked_in(World& world, const Process* process) {
  std::vector<Task*> parked;
  for (Task& task : world.tasks) {
    if (task.state == Task::State::kParked && (process == nullptr || task.process.get() == process))
      parked.push_back(&task);
  }
  std::ranges::sort(parked, {}, &Task::place_in_line);
  return parked;
}

bool park(World& world, Task& task) {
  if (std::exchange(task.may_be_signalled, false) || world.journal.is_closed()) return false;
  const auto value = task.memory().load<std::uint32_t>(word_of(task));
  if (!value) return false;
  if (*value != static_cast<std::uint32_t>(task.registers.argument(2))) {
    task.restart_limit.reset();
    task.answer(-EAGAIN);
    return true;
  }
  const std::optional<Instant> end = end_of_call(world, task);
  if (!end) return false;
  task.wakes = std::exchange(task.restart_limit, std::nullopt).value_or(*end);
  task.state = Task::State::kParked;
  return true;
}

bool wake(World& world, Task& task) {
  const auto sleeps_in_kernel = [&](const Task& other) {
    return other.state == Task::State::kBlocked && other.process == task.process &&
           other.call().kind == SystemCall::Kind::kFutex &&
           (other.registers.argument(1) & FUTEX_PRIVATE_FLAG) != 0 &&
           (word_of(other) == word_of(task) || other.process->moves_waiters);
  };
  if (std::ranges::any_of(world.tasks, sleeps_in_kernel)) return false;
  const int most = std::max(static_cast<int>(task.registers.argument(2)), 1);
  int woken = 0;
  for (Task* const waiter : parked_in(world, task.process.get())) {
    if (word_of(*waiter) != word_of(task) || woken == most) continue;
    waiter->answer(0);
    world.tasks.make_ready(*waiter);
    ++woken;
  }
  task.answer(woken);
  world.note_work();
  return true;
}

}  // namespace

bool serve_futex(World& world, Task& task) {
  const int operation = static_cast<int>(task.registers.argument(1));
  if (task.is_supervisors() || (operation & FUTEX_PRIVATE_FLAG) == 0) return false;
  // The child of a vfork has its parent's futexes. And a death may send a parent SIGCHLD, for which
  // the kernel would pass over a thread that is stopped.
  if (task.vfork_parent != nullptr || task.process->children != 0) return false;
  const bool aligned = word_of(task) % sizeof(std::uint32_t) == 0;
  const bool any_bit = static_cast<unsigned>(task.registers.argument(5)) == FUTEX_BITSET_MATCH_ANY;
  const int command = operation & ~FUTEX_PRIVATE_FLAG;
  const bool waits = command == FUTEX_WAIT || (command & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
  const bool wakes = command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET;
  if (aligned && (command == FUTEX_WAIT || command == FUTEX_WAKE || any_bit)) {
    if (waits) return park(world, task);
    if (wakes && wake(world, task)) return true;
  }
  task.process->moves_waiters |= !waits && !wakes;
  send_parked_to_kernel(world, task.process.get());
  return false;
}

void time_out_parked(World& world, Task& task) {
  task.answer(-ETIMEDOUT);
  world.tasks.make_ready(task);
}

void heed_outside_signals(World& world) {
  for (const Task* const task : parked_in(world, nullptr)) {
    if (task->state != Task::State::kParked || !task->tracee.has_signal()) continue;
    world.journal.escape(task->in_words() + " got a signal from outside the run");
    send_parked_to_kernel(world, task->process.get());
  }
}

bool send_parked_to_kernel(World& world, const Process* only) {
  const std::vector<Task*> parked = parked_in(world, only);
  for (Task* const task : parked) {
    if (task->state != Task::State::kParked) continue;  // It has been killed meanwhile.
    if (task->wakes != kNever) task->restart_limit = task->wakes;
    task->state = Task::State::kRunning;
    if (start_call(world, *task) && task->state == Task::State::kRunning)
      world.tasks.make_ready(*task);
  }
  return !parked.empty();
}

}  // namespace fabric::scheduler
