// The file `stat` of a process or thread in /proc.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace fabric::launch {

struct TaskStatus {
  std::string name;
  char state = 0;
  pid_t parent = 0;
  // The page faults of the children that it has reaped. So this grows with each one.
  unsigned long long childrens_faults = 0;
  // It has an environment that is not empty, or exec has yet to give it one.
  bool may_have_environment = false;
};

// `task` is its directory. Nothing if it has gone.
std::optional<TaskStatus> task_status(const std::string& task);

}  // namespace fabric::launch
