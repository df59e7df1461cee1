#include "scheduler/hand_overs.h"

#include <algorithm>

#include "base/mix.h"
#include "scheduler/kernel_calls.h"
#include "shared/rules/spelling.h"

namespace fabric::scheduler {
namespace {

// A thread that polls in vain sleeps for this part of the time that it has done so. So its wait
// takes few turns, and it is late by little.
constexpr int kDozeShare = 64;
constexpr Duration kLongestDoze = std::chrono::milliseconds(10);

}  // namespace

// Gives the length of the preemption that is due here, if one is.
Duration HandOvers::count(Task& task, Instant time, std::string_view what, Address place) {
  world_.journal.add(time, *task.process, task.name, what);
  debugger_.note_hand_over(task);
  world_.time.advance_to(time + schedule::kTick);
  task.clock_readings = task.quiet_calls = 0;
  ++task.hand_overs;
  if (world_.journal.is_closed() || what == "spin") return {};
  return preempter_.length(task.name, task.hand_overs, ++task.visits[mix_text(place, what)]);
}

bool HandOvers::at_call(Task& task, std::string_view what, Address place) {
  const Duration preemption = count(task, world_.time.now(), what, place);
  if (++calls_in_turn_ < schedule::kLongestTurn && preemption == Duration()) return true;
  take_woken_adapters();
  end_turn(task, what, preemption);
  return false;
}

void HandOvers::give_way(Task& task, std::string_view what) {
  settle_allowance(task);
  take_woken_adapters();
  if (task.state != Task::State::kRunning) return;
  if (task.is_supervisors()) return world_.tasks.make_ready(task);
  end_turn(task, what, count(task, world_.time.now(), what, 0));
}

void HandOvers::end_turn(Task& task, std::string_view what, Duration preemption) {
  world_.tasks.make_ready(task);
  const Instant now = world_.time.now();
  if (std::exchange(task.looked_in_vain, false)) {
    if (!task.idle_since) task.idle_since = now;
    const Duration doze = std::min((now - *task.idle_since) / kDozeShare, kLongestDoze);
    task.wakes = now + std::chrono::floor<std::chrono::microseconds>(doze);
    task.dozing = true;
  }
  if (preemption == Duration()) return;
  task.wakes = now + preemption;
  task.dozing = false;
  const std::array one{schedule::Preemption{task.name, task.hand_overs, preemption}};
  world_.run.trace().write({.kind = trace::Kind::kPreemption,
                            .node = static_cast<std::uint32_t>(task.process->node),
                            .pid = static_cast<std::uint32_t>(task.process->id),
                            .name = what,
                            .value = preemption.count(),
                            .pin = schedule::format_preemptions(one),
                            .detail = task.in_words(),
                            .thread = static_cast<std::uint32_t>(task.tracee.id())});
}

void HandOvers::take_woken_adapters() {
  if (!std::exchange(allowance_.woke_adapter, false)) return;
  world_.note_work();
  take_woken(world_, &Task::is_adapter);
}

// gdb may look at the run between any two hand-overs, so with it there is no allowance.
void HandOvers::grant_allowance(const Task& task) {
  if (task.is_supervisors() || debugger_.is_wanted()) return;
  granted_at_ = world_.time.now();
  std::uint32_t allowed = 0;
  while (calls_in_turn_ + allowed + 1 < schedule::kLongestTurn &&
         !preempter_.may_preempt(task.name, task.hand_overs + allowed + 1))
    ++allowed;
  allowance_.open = true;
  allowance_.allowed = allowed;
  allowance_.clock_readings = task.clock_readings;
  allowance_.device_lock = reinterpret_cast<const void* const*>(task.process->device_lock);
}

void HandOvers::settle_allowance(Task& task) {
  if (!std::exchange(allowance_.open, false)) return;
  const std::uint32_t taken = std::min(std::exchange(allowance_.taken, 0), schedule::kLongestTurn);
  allowance_.allowed = 0;
  for (std::uint32_t i = 0; i < taken; ++i) {
    const schedule::Allowance::Call& call = allowance_.calls[i];
    const auto name = std::string_view(call.name.data(), call.name.size()).substr(0, call.length);
    if (call.gives_work) world_.note_work();
    count(task, granted_at_ + i * schedule::kTick, rules::printable(name),
          reinterpret_cast<Address>(call.place));
  }
  calls_in_turn_ += taken;
  task.clock_readings = allowance_.clock_readings;
}

}  // namespace fabric::scheduler
