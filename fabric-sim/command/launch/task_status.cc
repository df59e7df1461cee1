#include "command/launch/task_status.h"

#include "base/task_stat.h"

namespace fabric::launch {

std::optional<TaskStatus> task_status(const std::string& task) {
  // Fields, as proc(5) numbers them.
  constexpr int kParent = 4;
  constexpr int kChildrensFaults = 11;
  constexpr int kMemorySize = 23;
  constexpr int kStartOfCode = 26;
  constexpr int kStartOfEnvironment = 50;
  constexpr int kEndOfEnvironment = 51;
  const TaskStat stat(TaskStat::open((task + "/stat").c_str()));
  if (stat.state() == 0) return std::nullopt;
  const bool awaits_exec = stat.field(kStartOfCode) == 0;
  const bool has_environment = stat.field(kEndOfEnvironment) > stat.field(kStartOfEnvironment);
  return TaskStatus{std::string(stat.name()), stat.state(), static_cast<pid_t>(stat.field(kParent)),
                    stat.field(kChildrensFaults),
                    stat.field(kMemorySize) != 0 && (awaits_exec || has_environment)};
}

}  // namespace fabric::launch
