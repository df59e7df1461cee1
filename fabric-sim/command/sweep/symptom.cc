#include "command/sweep/symptom.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace fabric::sweep {
namespace {

using launch::kCommandNode;
using supervisor::Ending;
using supervisor::Exit;
using trace::Entry;
using trace::Kind;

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
    waits.insert(entry.name.starts_with("dat_") ? entry.name + " on " + entry.detail : entry.name);
  }
  const std::string doing = waits.empty()
                                ? "spins, or waits outside any RDMA call"
                                : "waits in " + launch::join({waits.begin(), waits.end()}, " and ");
  return {Verdict::kHang, who + ' ' + doing, last_trouble(recording, node)};
}

// What a rule kept the program from freeing is not the program's leak.
bool a_release_was_failed(const Recording& recording) {
  return std::ranges::any_of(recording.entries, [](const Entry& entry) {
    return entry.kind == Kind::kFault && entry.name == "fail" &&
           mentions(entry.op, {"_free", "_destroy", "_dealloc", "_dereg", "_close", "_detach"});
  });
}

}  // namespace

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

Leaks leaks_of(const Recording& recording) {
  Leaks leaks;
  for (const Entry& entry : recording.entries) {
    if (entry.kind == Kind::kLeak) leaks[{entry.node, entry.name}] += entry.value;
  }
  return leaks;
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
  if (crashed(command)) return of_command(Verdict::kCrash);
  for (const supervisor::RoleResult& result : outcome.roles) {
    if (crashed(result.exit)) return of_role(Verdict::kCrash, result);
  }
  if (const auto crashes = unexpected_crashes(outcome); !crashes.empty()) {
    return {Verdict::kCrash, crash_in_words(crashes[0]), last_trouble(recording, crashes[0].node)};
  }
  if (outcome.ending == Ending::kTimeout) return hang_of(recording);
  if (outcome.ending == Ending::kUntil) return {Verdict::kPassed, "--until stopped the run"};
  if (command.status != 0) return of_command(Verdict::kHandled);
  if (const auto* failed = failed_role(outcome)) return of_role(Verdict::kHandled, *failed);
  for (const supervisor::EventResult& event : outcome.expected) {
    if (event.seen == 0) return {Verdict::kHandled, event.text + " was expected, and never seen"};
  }
  return {Verdict::kPassed, "the command exited with status 0"};
}

Symptom diagnose(const Recording& recording, const Leaks& usual) {
  Symptom ending = ending_of(recording);
  if (is_finding(ending.verdict) || a_release_was_failed(recording)) return ending;
  // Only the first node that leaks is named, so that one bug is not split by what its peer does.
  std::uint32_t node = 0;
  launch::Words kinds;
  for (const auto& [key, count] : leaks_of(recording)) {
    const auto known = usual.find(key);
    if (known != usual.end() && count <= known->second) continue;
    if (node == 0) node = key.first;
    if (node == key.first) kinds.push_back(key.second);
  }
  if (kinds.empty()) return ending;
  return {Verdict::kLeak, fmt::format("node {} never frees {}", node, launch::join(kinds, ", "))};
}

}  // namespace fabric::sweep
