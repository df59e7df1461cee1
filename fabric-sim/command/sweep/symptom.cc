#include "command/sweep/symptom.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace fabric::sweep {
namespace {

using launch::kCommandNode;
using supervisor::Ending;
using supervisor::Exit;
using trace::Entry;
using trace::Kind;

Symptom hang_of(const Recording& recording) {
  const supervisor::RoleResult* const overdue = overdue_role(recording.outcome);
  const std::uint32_t node = overdue != nullptr ? overdue->role.node : kCommandNode;
  std::string who =
      launch::role_in_words(overdue != nullptr ? overdue->role.name : launch::kCommandRole);
  if (overdue != nullptr && !overdue->ready) {
    const bool listens = overdue->role.ready.sign == launch::Readiness::Sign::kListens;
    who += listens ? " never listens, and" : " is never ready, and";
  }
  std::set<std::string> waits;
  for (const Entry& entry : recording.entries) {
    if (entry.kind != Kind::kWait || entry.node != node) continue;
    if (!mentions(entry.name, {"ibv_", "rdma_", "dat_"})) continue;
    waits.insert(entry.name.starts_with("dat_") ? entry.name + " on " + entry.detail : entry.name);
  }
  Symptom hang{Verdict::kHang, who + ' ' + waits_in_words(waits), last_trouble(recording, node)};
  add_stacks(own_threads(recording, static_cast<int>(node)), hang);
  return hang;
}

// With the first stack that a crash on the node sent.
Symptom crash_on(int node, Symptom crash, const Recording& recording) {
  const auto& threads = recording.outcome.stacks;
  const auto found = std::ranges::find_if(threads, [&](const stacks::ThreadStack& thread) {
    return thread.crashed() && thread.node == node;
  });
  if (found != threads.end()) add_stacks({&*found, 1}, crash);
  return crash;
}

}  // namespace

bool mentions(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != text.npos; });
}

// A DAT program is not told what happens beneath its provider. Flushes and the end of a connection
// only follow from other trouble, so they are named when there is nothing else.
std::string last_trouble(const Recording& recording, std::uint32_t node) {
  const bool uses_dat = std::ranges::any_of(
      recording.entries, [&](const Entry& entry) { return entry.node == node && is_dat(entry); });
  std::string trouble;
  std::string aftermath;
  for (const Entry& entry : recording.entries) {
    if (entry.kind == Kind::kWait) break;  // the rest comes of our stopping the run
    if (entry.node != node || is_dat(entry) != uses_dat) continue;
    if (mentions(entry.name, {"DISCONNECTED"})) aftermath = entry.name;
    if (!is_trouble(entry)) continue;
    if (entry.kind == Kind::kCall) trouble = entry.name + " failed";
    if (entry.kind == Kind::kEvent) trouble = entry.name;
    if (entry.kind != Kind::kCompletion) continue;
    if (!mentions(entry.status, {"FLUSH"})) {
      trouble = "a failed completion";
    } else if (aftermath.empty()) {
      aftermath = "a flushed completion";
    }
  }
  return trouble.empty() ? aftermath : trouble;
}

std::string on_one_line(std::span<const stacks::Frame> frames) {
  constexpr std::size_t kMost = 8;
  launch::Words words;
  for (const stacks::Frame& frame : frames.first(std::min(frames.size(), kMost))) {
    words.push_back(in_words(frame));
  }
  return launch::join(words, " < ");
}

std::string waits_in_words(const std::set<std::string>& rdma_calls) {
  return rdma_calls.empty()
             ? "spins, or waits outside any RDMA call"
             : "waits in " + launch::join({rdma_calls.begin(), rdma_calls.end()}, " and ");
}

std::vector<stacks::ThreadStack> own_threads(const Recording& recording, int node) {
  std::vector<stacks::ThreadStack> threads = recording.outcome.stacks;
  std::erase_if(threads, [&](const stacks::ThreadStack& thread) {
    return thread.node != node || thread.crashed() || thread.is_a_librarys() ||
           thread.awaits_child();
  });
  return threads;
}

void add_stacks(std::span<const stacks::ThreadStack> threads, Symptom& symptom) {
  std::set<std::string> lines;
  bool steady = true;
  for (const stacks::ThreadStack& thread : threads) {
    if (!thread.frames.empty()) lines.insert(on_one_line(thread.frames));
    steady = steady && thread.state != "running";
  }
  symptom.stacks.assign(lines.begin(), lines.end());
  symptom.by_stack = steady && !lines.empty();
}

bool ByBug::operator()(const Symptom& one, const Symptom& other) const {
  const auto way = [](const Symptom& of) { return std::tie(of.verdict, of.what, of.by_stack); };
  if (way(one) != way(other)) return way(one) < way(other);
  return one.by_stack ? one.stacks < other.stacks : one.after < other.after;
}

bool is_dat(const Entry& entry) {
  return entry.name == "dat" || entry.name.starts_with("DAT_") || entry.name.starts_with("dat_");
}

bool loses(const Entry& entry) {
  return entry.kind == Kind::kFault && (entry.packet != 0 || entry.attempt != 0) &&
         (entry.name.starts_with("drop") || entry.name == "partition" || entry.name == "corrupt");
}

bool is_trouble(const Entry& entry) {
  switch (entry.kind) {
    case Kind::kCall: return entry.forged || entry.status != "DAT_TIMEOUT_EXPIRED";
    case Kind::kCompletion: return !entry.status.ends_with("SUCCESS");
    case Kind::kEvent:
      return mentions(entry.name,
                      {"ERR", "BROKEN", "FATAL", "REJECT", "UNREACH", "TIMED", "REMOVAL"});
    default: return false;
  }
}

Symptom ending_of(const Recording& recording) {
  const supervisor::Outcome& outcome = recording.outcome;
  const Exit command = outcome.command.value_or(Exit{});
  const auto of_exit = [&](Verdict verdict, const Exit& exit, std::string_view role, int node) {
    return Symptom{verdict, launch::role_in_words(role) + ' ' + exit_in_words(exit),
                   last_trouble(recording, node)};
  };
  const auto of_command = [&](Verdict verdict) {
    return of_exit(verdict, command, launch::kCommandRole, kCommandNode);
  };
  const auto of_role = [&](Verdict verdict, const supervisor::RoleResult& result) {
    return of_exit(verdict, result.exit.value_or(Exit{}), result.role.name, result.role.node);
  };
  // The first to crash, since the others may have crashed because of it.
  std::vector<supervisor::RoleResult> all{{{std::string(launch::kCommandRole), kCommandNode}}};
  all[0].exit = outcome.command;
  all.insert(all.end(), outcome.roles.begin(), outcome.roles.end());
  std::erase_if(all, [](const supervisor::RoleResult& result) { return !crashed(result.exit); });
  const auto first = std::ranges::min_element(all, {}, [&](const supervisor::RoleResult& result) {
    return std::ranges::find_if(recording.entries, [&](const Entry& entry) {
      return entry.kind == Kind::kExit && entry.name == result.role.name &&
             entry.value == result.exit.value_or(Exit{}).status;
    });
  });
  if (first != all.end()) {
    return crash_on(first->role.node, of_role(Verdict::kCrash, *first), recording);
  }
  if (const auto crashes = unexpected_crashes(outcome); !crashes.empty()) {
    const int node = crashes[0].node;
    return crash_on(node,
                    {Verdict::kCrash, crash_in_words(crashes[0]), last_trouble(recording, node)},
                    recording);
  }
  if (outcome.ending == Ending::kTimeout) return hang_of(recording);
  if (outcome.verified.value_or(0) != 0) {
    return {Verdict::kWrong, verdict_in_words(outcome), last_trouble(recording, kCommandNode)};
  }
  if (outcome.ending == Ending::kUntil) return {Verdict::kPassed, "--until stopped the run"};
  if (command.status != 0) return of_command(Verdict::kHandled);
  if (const auto* failed = failed_role(outcome)) return of_role(Verdict::kHandled, *failed);
  for (const supervisor::EventResult& event : outcome.expected) {
    if (event.seen == 0) return {Verdict::kHandled, event.text + " was expected, and never seen"};
  }
  return {Verdict::kPassed, "the command exited with status 0"};
}

}  // namespace fabric::sweep
