#include "command/launch/members.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>
#include <thread>

#include "base/clock.h"
#include "command/launch/files.h"
#include "shared/board/standby.h"

namespace fabric::launch {
namespace {

struct TaskStatus {
  char state = 0;
  pid_t parent = 0;
  // It has an environment that is not empty, or exec has yet to give it one.
  bool may_have_environment = false;
  std::string name;
};

std::optional<TaskStatus> task_status(const std::string& task) {
  // Fields, as proc(5) numbers them.
  constexpr int kState = 3;
  constexpr int kParent = 4;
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
  return TaskStatus{text[name_end + 2], static_cast<pid_t>(fields[kParent]),
                    fields[kMemorySize] != 0 && (awaits_exec || has_environment),
                    text.substr(name_start, name_end - name_start)};
}

// In the middle of exec it reads as empty, and on a busy machine a process can stay there long.
std::string environment_of(const std::string& process) {
  const Instant deadline = Clock::now() + std::chrono::seconds(2);
  for (;; std::this_thread::sleep_for(std::chrono::microseconds(200))) {
    const std::optional<std::string> block = try_read_file(process + "/environ");
    if (!block || !block->empty()) return block.value_or("");
    const std::optional<TaskStatus> status = task_status(process);
    if (!status || !status->may_have_environment || Clock::now() > deadline) return {};
  }
}

std::optional<int> node_in_environment(const std::string& process, const std::string& directory) {
  using namespace std::string_literals;
  const std::string block = '\0' + environment_of(process);
  if (block.find("\0FABRIC_RUN="s + directory + '\0') == std::string::npos) return std::nullopt;
  const std::string name = "\0FABRIC_NODE="s;
  const std::size_t at = block.find(name);
  return at == std::string::npos ? 0 : std::atoi(&block[at + name.size()]);
}

// A process whose first thread has ended shows as a zombie while its others run on.
bool has_ended(const std::string& process, const TaskStatus& status) {
  return status.state == 'Z' && list_directory(process + "/task").size() <= 1;
}

}  // namespace

std::vector<Member> find_members(const std::string& directory, const std::vector<Member>& roots) {
  std::map<pid_t, pid_t> parents;
  std::map<pid_t, int> nodes;
  for (const Member& root : roots) nodes[root.pid] = root.node;
  for (const std::string& name : list_directory("/proc")) {
    if (std::isdigit(static_cast<unsigned char>(name[0])) == 0) continue;
    const std::string process = "/proc/" + name;
    const auto status = task_status(process);
    if (!status || has_ended(process, *status) || status->name == board::kStandbyName) continue;
    const pid_t pid = std::atoi(name.c_str());
    parents[pid] = status->parent;
    if (const auto node = node_in_environment(process, directory)) nodes[pid] = *node;
  }

  // A process that cleared or overwrote its environment is where its nearest ancestor is.
  std::vector<Member> members;
  for (const auto& [pid, parent] : parents) {
    pid_t ancestor = pid;
    for (auto steps = parents.size(); steps != 0 && !nodes.contains(ancestor); --steps) {
      const auto next = parents.find(ancestor);
      if (next == parents.end()) break;
      ancestor = next->second;
    }
    const auto node = nodes.find(ancestor);
    if (node == nodes.end() || node->second == kSpared || pid == ::getpid()) continue;
    members.push_back({pid, node->second});
  }
  return members;
}

void announce_visit(const std::string& directory) { write_file(directory + "/visited", ""); }

bool was_visited(const std::string& directory) { return exists(directory + "/visited"); }

bool is_busy(pid_t pid) {
  const std::string tasks = "/proc/" + std::to_string(pid) + "/task/";
  return std::ranges::any_of(list_directory(tasks), [&](const std::string& name) {
    const auto status = task_status(tasks + name);
    return status && (status->state == 'R' || status->state == 'D');
  });
}

void kill_members(const std::string& directory, const std::vector<Member>& roots) {
  std::set<pid_t> killed;
  for (bool more = true; more;) {
    more = false;
    for (const Member& member : find_members(directory, roots)) {
      ::kill(member.pid, SIGKILL);
      more |= killed.insert(member.pid).second;
    }
  }
}

}  // namespace fabric::launch
