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

std::string whole_state(const Task& task) {
  return std::string(bytes_of(task.registers)) +
         std::string(bytes_of(task.tracee.floating_point())) +
         task.memory().read(task.registers.stack() - kRedZone, kRedZone + kStackCompared);
}

}  // namespace

bool still_spins(Tasks& tasks, Task& task) {
  const std::string before = whole_state(task);
  for (std::size_t i = 0; i < task.spin_period; ++i) {
    if (!step(tasks, task)) return false;
  }
  return whole_state(task) == before;
}

bool find_spin(Tasks& tasks, Task& task) {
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
  for (auto at = trail.begin(); at != first; ++at) {
    if (!step(tasks, task)) return false;
  }
  task.spin_period = trail.size();
  if (!still_spins(tasks, task)) return false;
  for (const Registers& one : trail) task.process->spins.insert(one.instruction());
  return true;
}

}  // namespace fabric::scheduler
