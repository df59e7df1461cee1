#include "device/link/head_start.h"

#include <dirent.h>

#include <cstdlib>
#include <ctime>
#include <memory>
#include <string>

#include "base/processor_time.h"
#include "base/task_stat.h"

namespace fabric::link {
namespace {

using State = Activities::State;

// A process that computes may be on its way to listen. One that sleeps is hardly so, and its time
// runs out this much faster.
constexpr Duration kHeadStart = std::chrono::milliseconds(100);
constexpr int kSleepWeight = 10;

Activities::Activity look_at(pid_t process) {
  if (process == 0) return {};
  const std::optional<Duration> used = processor_time(process);
  if (!used) return {State::kAsleep};
  const Duration cpu_time = *used;
  const std::unique_ptr<DIR, int (*)(DIR*)> tasks(
      ::opendir(("/proc/" + std::to_string(process) + "/task").c_str()), ::closedir);
  if (!tasks) return {State::kUnknown, cpu_time};

  const std::string looker = std::to_string(::syscall(SYS_gettid));
  while (const dirent* thread = ::readdir(tasks.get())) {
    if (thread->d_name[0] != '.' && thread->d_name != looker &&
        TaskStat(TaskStat::open(process, std::atoi(thread->d_name))).is_runnable()) {
      return {State::kRunnable, cpu_time};
    }
  }
  return {State::kAsleep, cpu_time};
}

}  // namespace

Activities::Activity Activities::of(pid_t process) {
  if (Clock::now() - taken_ > HeadStart::kInterval / 2) {
    known_.clear();
    taken_ = Clock::now();
  }
  const auto [entry, fresh] = known_.try_emplace(process);
  if (fresh) entry->second = look_at(process);
  return entry->second;
}

HeadStart::HeadStart(Activities& activities, const std::vector<pid_t>& processes)
    : activities_(activities) {
  for (const pid_t process : processes) {
    runners_.push_back({process, activities.of(process).cpu_time, kHeadStart});
  }
}

bool HeadStart::is_over() {
  for (Runner& runner : runners_) {
    const auto [state, cpu_time] = activities_.of(runner.process);
    const Duration ran = cpu_time - std::exchange(runner.cpu_time, cpu_time);
    if (state == State::kRunnable) {
      runner.left -= ran;
    } else {
      runner.left -= state == State::kAsleep ? kSleepWeight * kInterval : kInterval;
    }
  }
  std::erase_if(runners_, [](const Runner& runner) { return runner.left <= Duration::zero(); });
  return runners_.empty();
}

}  // namespace fabric::link
