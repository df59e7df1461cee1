#include "scheduler/spin.h"

#include <algorithm>

namespace fabric::scheduler {
namespace {

constexpr std::size_t kLongestLap = 128;  // instructions
constexpr std::size_t kStackCompared = 1024;

bool step(Tasks& tasks, Task& task) {
  const std::string code = task.memory().read(task.registers.instruction(), kSystemCallCode.size());
  if (code == kSystemCallCode || code.starts_with(kBreakpointCode)) return false;
  task.tracee.resume(PTRACE_SINGLESTEP);
  tasks.await(task);
  if (!task.stop || !task.stop->is_signal() || task.stop->signal() != SIGTRAP) return false;
  task.stop.reset();
  task.registers = task.tracee.registers();
  return true;
}

// A step ends in SIGTRAP. If that is blocked, the kernel takes the program's handler away.
class Steppable {
 public:
  explicit Steppable(const Task& task) : id_(task.tracee.id()) {
    ::ptrace(PTRACE_GETSIGMASK, id_, sizeof blocked_, &blocked_);
    if ((blocked_ & kTrap) != 0) block(blocked_ & ~kTrap);
  }
  Steppable(const Steppable&) = delete;
  ~Steppable() {
    if ((blocked_ & kTrap) != 0) block(blocked_);
  }

 private:
  static constexpr std::uint64_t kTrap = std::uint64_t{1} << (SIGTRAP - 1);
  void block(std::uint64_t signals) const {
    ::ptrace(PTRACE_SETSIGMASK, id_, sizeof signals, &signals);
  }

  pid_t id_;
  std::uint64_t blocked_ = 0;
};

std::string whole_state(const Task& task) {
  return std::string(bytes_of(task.registers)) +
         std::string(bytes_of(task.tracee.floating_point())) +
         task.memory().read(task.registers.stack() - kRedZone, kRedZone + kStackCompared);
}

}  // namespace

bool still_spins(Tasks& tasks, Task& task) {
  const Steppable steppable(task);
  const std::string before = whole_state(task);
  for (std::size_t i = 0; i < task.spin_period; ++i) {
    if (!step(tasks, task)) return false;
  }
  return whole_state(task) == before;
}

bool find_spin(Tasks& tasks, Task& task) {
  const Steppable steppable(task);
  std::vector<Registers> trail;
  const auto is_now = [&](const Registers& earlier) {
    return bytes_of(earlier) == bytes_of(task.registers);
  };
  // The first lap may still carry values from before the loop.
  while (std::ranges::none_of(trail, is_now)) {
    if (trail.size() > kLongestLap) return false;
    trail.push_back(task.registers);
    if (!step(tasks, task)) return false;
  }
  trail.erase(trail.begin(), std::ranges::find_if(trail, is_now));

  const auto first = std::ranges::min_element(
      trail, {}, [](const Registers& one) { return std::pair(one.instruction(), bytes_of(one)); });
  // A counter in memory shows only in the flags, whose parity is never the same in three laps.
  const std::string before = whole_state(task);
  const std::size_t laps = 2 * trail.size();
  for (std::size_t i = 1; i <= laps + (first - trail.begin()); ++i) {
    if (!step(tasks, task) || !is_now(trail[i % trail.size()])) return false;
    if (i == laps && whole_state(task) != before) return false;
  }
  task.spin_period = trail.size();
  for (const Registers& one : trail) task.process->spins.insert(one.instruction());
  return true;
}

}  // namespace fabric::scheduler
