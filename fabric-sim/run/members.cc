#include "run/members.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>

#include "run/files.h"

namespace fabric::run {
namespace {

struct TaskStatus {
  char state = 0;
  pid_t parent = 0;
};

std::optional<TaskStatus> task_status(const std::string& task) {
  const std::string text = try_read_file(task + "/stat").value_or("");
  const std::size_t name_end = text.rfind(") ");  // the name may hold anything
  if (name_end == std::string::npos) return std::nullopt;
  return TaskStatus{text[name_end + 2], std::atoi(&text[name_end + 3])};
}

std::optional<int> node_in_environment(const std::string& process, const std::string& directory) {
  using namespace std::string_literals;
  const std::string block = '\0' + try_read_file(process + "/environ").value_or("");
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
    if (!status || has_ended(process, *status)) continue;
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

}  // namespace fabric::run
