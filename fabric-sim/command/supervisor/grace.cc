#include "command/supervisor/grace.h"

#include <algorithm>
#include <utility>

#include "command/launch/task_status.h"

#include "base/processor_time.h"

namespace fabric::supervisor {
namespace {

constexpr Duration kUsualGrace = std::chrono::seconds(1);
constexpr Duration kLongestGrace = std::chrono::seconds(5);

}  // namespace

Grace::Grace(std::map<int, std::set<pid_t>> listeners, bool in_containers)
    : listeners_(std::move(listeners)), in_containers_(in_containers), end_(began_ + kUsualGrace) {}

Instant Grace::limit() const { return began_ + kLongestGrace; }

Grace::Activity Grace::look_at(std::span<const launch::Member> members) {
  const Instant now = Clock::now();
  std::set<int> listening_nodes;
  for (const auto& [node, listeners] : listeners_) {
    if (still_listens(listeners)) listening_nodes.insert(node);
  }
  Activity activity = Activity::kIdle;
  for (const launch::Member& member : members) {
    const std::vector<launch::Thread> threads = launch::threads_of(member.pid);
    const bool of_server = listeners_.contains(member.node);
    const bool listening = listening_nodes.contains(member.node);
    const bool only_sleeps = std::ranges::all_of(
        threads, [](const launch::Thread& thread) { return thread.ours || thread.sleep; });
    const bool finishing =
        of_server &&
        (!listening || (listeners_.at(member.node).contains(member.pid) && only_sleeps));
    const bool moved_on = has_reaped(member.pid);

    for (const launch::Thread& thread : threads) {
      const bool busy = thread.busy || moved_on;
      const bool sleeps = of_server && thread.sleep && !thread.ours &&
                          thread.sleep->longest < (finishing ? kLongestGrace : kUsualGrace) &&
                          (!listening || sleeps_for_first_time(member, *thread.sleep));
      if (!sleeps && !busy) continue;
      activity = std::max(activity, busy ? Activity::kBusy : Activity::kSleeping);
      if (finishing || sleeps || (of_server && is_starved(member.pid))) {
        end_ = std::max(end_, std::min(now + kUsualGrace / 10, limit()));
      }
    }
  }
  return activity;
}

bool Grace::still_listens(const std::set<pid_t>& listeners) const {
  return in_containers_ ||
         std::ranges::any_of(listeners, [](pid_t pid) { return !launch::threads_of(pid).empty(); });
}

// Since the last look. A shell looks idle all through its script, and the commands that it starts
// may come and go unseen.
bool Grace::has_reaped(pid_t pid) {
  const auto status = launch::task_status("/proc/" + std::to_string(pid));
  if (!status) return false;
  auto& known = childrens_faults_.try_emplace(pid, status->childrens_faults).first->second;
  return std::exchange(known, status->childrens_faults) != status->childrens_faults;
}

// On a busy machine, a second can pass in which the process has hardly run.
bool Grace::is_starved(pid_t pid) {
  const std::optional<Duration> used = processor_time(pid);
  return used && *used - used_at_first_.try_emplace(pid, *used).first->second < kUsualGrace / 10;
}

// Once a sleep must have ended, one of the same length in the same program is its repetition.
bool Grace::sleeps_for_first_time(const launch::Member& member, const launch::Sleep& sleep) {
  const Instant now = Clock::now();
  const std::tuple kind(member.node, member.name,
                        sleep.to_deadline ? Duration::zero() : sleep.longest);
  return now < wakings_.try_emplace(kind, now + sleep.longest).first->second;
}

}  // namespace fabric::supervisor
