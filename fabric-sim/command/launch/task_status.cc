#include "command/launch/task_status.h"

#include <array>
#include <cstdlib>

#include "command/launch/files.h"

namespace fabric::launch {

std::optional<TaskStatus> task_status(const std::string& task) {
  // Fields, as proc(5) numbers them.
  constexpr int kState = 3;
  constexpr int kParent = 4;
  constexpr int kChildrensFaults = 11;
  constexpr int kMemorySize = 23;
  constexpr int kStartOfCode = 26;
  constexpr int kStartOfEnvironment = 50;
  constexpr int kEndOfEnvironment = 51;
  const std::string text = try_read_file(task + "/stat").value_or("");
  const std::size_t name_end = text.rfind(") ");  // the name may hold anything
  if (name_end == std::string::npos) return std::nullopt;
  std::array<unsigned long long, kEndOfEnvironment + 1> fields{};
  std::size_t at = name_end + 1;
  for (int field = kState; field <= kEndOfEnvironment && at != std::string::npos; ++field) {
    fields.at(field) = std::strtoull(&text[at], nullptr, 10);
    at = text.find(' ', at + 1);
  }
  const bool awaits_exec = fields[kStartOfCode] == 0;
  const bool has_environment = fields[kEndOfEnvironment] > fields[kStartOfEnvironment];
  const std::size_t name_start = text.find('(') + 1;
  return TaskStatus{text.substr(name_start, name_end - name_start), text[name_end + 2],
                    static_cast<pid_t>(fields[kParent]), fields[kChildrensFaults],
                    fields[kMemorySize] != 0 && (awaits_exec || has_environment)};
}

}  // namespace fabric::launch
