#include "command/stacks/thread_stack.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace fabric::stacks {
namespace {

constexpr std::size_t kGroupsInShort = 8;
constexpr std::size_t kFramesInShort = 8;

using Group = std::vector<const ThreadStack*>;

bool are_alike(const ThreadStack& one, const ThreadStack& other) {
  return one.program == other.program && activity_of(one) == activity_of(other) &&
         one.refusal == other.refusal && numbered_lines(one.frames) == numbered_lines(other.frames);
}

int rank_of(const ThreadStack& thread) {
  if (thread.crashed()) return 0;
  if (thread.is_in_rdma_call()) return 1;
  if (thread.is_a_librarys()) return 5;
  if (thread.awaits_child()) return 4;
  const Frame* const own = users_frame(thread.frames);
  return own != nullptr && !own->function.empty() ? 2 : 3;  // a launcher is usually stripped
}

std::vector<Group> groups_of(std::span<const ThreadStack> threads) {
  std::vector<Group> groups;
  for (const ThreadStack& thread : threads) {
    const auto same = std::ranges::find_if(
        groups, [&](const Group& group) { return are_alike(*group.front(), thread); });
    (same != groups.end() ? *same : groups.emplace_back()).push_back(&thread);
  }
  std::ranges::stable_sort(groups, {}, [](const Group& group) {
    return std::pair(rank_of(*group.front()), group.front()->node);
  });
  return groups;
}

// "1..3, 5"
std::string list_of(const std::set<int>& numbers) {
  std::string text;
  for (const int number : numbers) {
    const bool follows = numbers.contains(number - 1);
    if (follows && numbers.contains(number + 1)) continue;
    const bool ends_range = follows && numbers.contains(number - 2);
    text += fmt::format("{}{}", text.empty() ? "" : ends_range ? ".." : ", ", number);
  }
  return text;
}

// "ring on node 2 (process 41)", or "ring on nodes 1..3 (3 processes)"
std::string who_is(const Group& group) {
  std::set<int> nodes;
  std::set<std::pair<int, int>> processes;
  for (const ThreadStack* thread : group) {
    nodes.insert(thread->node);
    processes.insert({thread->node, thread->pid});
  }
  std::string which = processes.size() == 1 ? fmt::format("process {}", group.front()->pid)
                                            : fmt::format("{} processes", processes.size());
  if (group.size() > processes.size()) which += fmt::format(", {} threads", group.size());
  return fmt::format("{} on node{} {} ({})", group.front()->program, nodes.size() == 1 ? "" : "s",
                     list_of(nodes), which);
}

void add_group(const Group& group, Length length, std::vector<std::string>& lines) {
  const ThreadStack& thread = *group.front();
  lines.push_back(who_is(group) + ' ' + activity_of(thread));
  if (!thread.refusal.empty()) lines.push_back("    no stack: " + thread.refusal);
  const std::vector<std::string> frames = numbered_lines(thread.frames);
  const bool cut = length == Length::kShort && frames.size() > kFramesInShort + 1;
  for (std::size_t i = 0; i < (cut ? kFramesInShort : frames.size()); ++i) {
    lines.push_back("    " + frames[i]);
  }
  if (cut) lines.push_back(fmt::format("    and {} more frames", frames.size() - kFramesInShort));
}

}  // namespace

bool ThreadStack::is_in_rdma_call() const {
  return call.starts_with("ibv_") || call.starts_with("rdma_") || call.starts_with("dat_");
}

bool ThreadStack::is_a_librarys() const {
  return thread != pid && refusal.empty() && !crashed() && !is_in_rdma_call() &&
         users_frame(frames) == nullptr;
}

std::string activity_of(const ThreadStack& thread) {
  if (thread.crashed()) return "got " + thread.state;
  if (thread.call.empty()) return "is " + thread.state;
  return "waits in " + thread.call + (thread.awaited.empty() ? "" : " on " + thread.awaited);
}

std::vector<std::string> stack_lines(std::span<const ThreadStack> threads, Length length) {
  std::vector<std::string> lines;
  std::size_t shown = 0;
  std::size_t left_out = 0;
  for (const Group& group : groups_of(threads)) {
    if (length == Length::kShort && group.front()->awaits_child()) continue;
    if (length == Length::kFull || (!group.front()->is_a_librarys() && ++shown <= kGroupsInShort)) {
      add_group(group, length, lines);
    } else {
      left_out += group.size();
    }
  }
  if (left_out != 0) {
    lines.push_back(fmt::format("{} more thread{}; with --out, `report --verbose` shows all",
                                left_out, left_out == 1 ? "" : "s"));
  }
  return lines;
}

}  // namespace fabric::stacks
