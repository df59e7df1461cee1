#include "command/launch/members.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <csignal>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>
#include <thread>

#include "base/clock.h"
#include "command/launch/files.h"
#include "command/launch/task_status.h"
#include "shared/board/mark.h"
#include "shared/board/standby.h"

namespace fabric::launch {
namespace {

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
bool has_ended(pid_t pid, const TaskStatus& status) {
  return status.state == 'Z' &&
         list_directory("/proc/" + std::to_string(pid) + "/task").size() <= 1;
}

}  // namespace

std::vector<Member> find_members_and_zombies(const std::string& directory,
                                             const std::vector<Member>& roots) {
  std::map<pid_t, TaskStatus> processes;
  std::map<pid_t, int> nodes;
  for (const Member& root : roots) nodes[root.pid] = root.node;
  for (const std::string& name : list_directory("/proc")) {
    if (std::isdigit(static_cast<unsigned char>(name[0])) == 0) continue;
    const std::string process = "/proc/" + name;
    const auto status = task_status(process);
    if (!status || status->name == board::kStandbyName) continue;
    const pid_t pid = std::atoi(name.c_str());
    processes[pid] = *status;
    if (const int marked = board::marked_node(pid, directory)) {
      nodes[pid] = marked;
    } else if (const auto node = node_in_environment(process, directory)) {
      nodes[pid] = *node;
    }
  }

  // A process with neither, such as one of a run inside ours, is where its nearest ancestor is.
  std::vector<Member> members;
  for (const auto& [pid, status] : processes) {
    pid_t ancestor = pid;
    for (auto steps = processes.size(); steps != 0 && !nodes.contains(ancestor); --steps) {
      const auto next = processes.find(ancestor);
      if (next == processes.end()) break;
      ancestor = next->second.parent;
    }
    const auto node = nodes.find(ancestor);
    if (node == nodes.end() || node->second == kSpared || pid == ::getpid()) continue;
    members.push_back({pid, node->second, status.name, has_ended(pid, status)});
  }
  return members;
}

std::vector<Member> find_members(const std::string& directory, const std::vector<Member>& roots) {
  std::vector<Member> members = find_members_and_zombies(directory, roots);
  std::erase_if(members, [](const Member& member) { return member.ended; });
  return members;
}

std::set<pid_t> find_standbys(const std::string& directory, int node) {
  std::set<pid_t> standbys;
  for (const std::string& name : list_directory("/proc")) {
    const pid_t pid = std::atoi(name.c_str());
    if (pid == 0 || board::marked_node(pid, directory) != node) continue;
    const auto status = task_status("/proc/" + name);
    if (status && status->name == board::kStandbyName) standbys.insert(pid);
  }
  return standbys;
}

std::optional<Member> identify_zombie(const std::string& directory, pid_t pid) {
  const auto status = task_status("/proc/" + std::to_string(pid));
  if (!status || status->name == board::kStandbyName) return std::nullopt;
  return Member{pid, board::marked_node(pid, directory), status->name, true};
}

void announce_visit(const std::string& directory) { write_file(directory + "/visited", ""); }

bool was_visited(const std::string& directory) { return exists(directory + "/visited"); }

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
