#include "scheduler/world.h"

#include <algorithm>

namespace fabric::scheduler {

World::World(const board::Run& joined, pid_t supervisor, const std::string& followed)
    : run(joined),
      journal(joined, followed),
      tasks(supervisor),
      descriptors(tasks.supervisor()),
      time(joined.board().schedule(), joined.settings().seed),
      timers(time) {
  time.take_over(tasks.supervisor());
}

bool World::may_run(const Task& task) const {
  return task.state == Task::State::kReady &&
         (!task.process->paused || task.is_adapter || task.is_inside_device());
}

Instant World::next_event() {
  Instant next = timers.earliest();
  for (const Task& task : tasks) {
    if (task.is_supervisors()) continue;
    if (may_run(task) || task.waits()) next = std::min(next, task.wakes);
    if (task.state == Task::State::kSpinning && task.news != Task::News::kNone &&
        !task.process->paused)
      next = std::min(next, time.now());
  }
  return next;
}

bool World::waits_for_outside() {
  return std::ranges::any_of(tasks, [](const Task& task) {
    return task.waits_for_outside && task.state < Task::State::kDying;
  });
}

bool World::is_idle() {
  const auto is_ready = [&](const Task& task) { return may_run(task); };
  return next_event() == kNever && !waits_for_outside() && std::ranges::none_of(tasks, is_ready);
}

void World::note_work() {
  for (Task& task : tasks) {
    task.idle_since.reset();
    if (std::exchange(task.dozing, false)) task.wakes = {};
  }
}

void World::tell_spinners(const Process* near) {
  for (Task& task : tasks) {
    task.news =
        std::max(task.news, task.process.get() == near ? Task::News::kNear : Task::News::kDistant);
  }
}

}  // namespace fabric::scheduler
