// An outcome in words.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "command/launch/status.h"
#include "command/supervisor/causes.h"
#include "command/supervisor/outcome.h"
#include "shared/rules/spelling.h"

namespace fabric::supervisor {
namespace {

std::string times(std::uint64_t count) {
  return count == 1 ? "once" : fmt::format("{} times", count);
}

std::string ending_in_words(const Outcome& outcome) {
  const double seconds = std::chrono::duration<double>(outcome.elapsed).count();
  const std::string after = seconds == 0  ? "before the command started"
                            : seconds < 1 ? fmt::format("after {:.0f} ms", seconds * 1000)
                                          : fmt::format("after {:.1f} s", seconds);
  switch (outcome.ending) {
    case Ending::kFinished:
      return fmt::format("the command {} {}", exit_in_words(outcome.command.value_or(Exit{})),
                         after);
    case Ending::kUntil: return "stopped by --until " + after;
    case Ending::kTimeout:
      return (outcome.schedule.deadlock ? "deadlock: no thread can run and no timer is set, "
                                        : "timed out ") +
             after;
    case Ending::kInterrupted:
      return fmt::format("interrupted by {} {}", signal_name(outcome.status - launch::kSignalled),
                         after);
    case Ending::kNoServer:
      return seconds == 0 ? "the command was not started" : "stopped " + after;
    case Ending::kError: break;
  }
  return outcome.error;
}

bool should_have_fired(const RuleResult& rule) { return rule.fired == 0 && !rule.live; }

// A test suite may have added thousands of rules through the C API.
void add_rule_lines(const Outcome& outcome, launch::Words& lines) {
  constexpr std::size_t kMost = 12;
  std::size_t count = 0;
  for (const RuleResult& rule : outcome.rules) {
    if (should_have_fired(rule) || ++count > kMost) continue;
    lines.push_back(fmt::format("'{}' fired {}", rule.text, times(rule.fired)));
    if (rule.matched > rule.fired) lines.back() += fmt::format(", in {} matches", rule.matched);
  }
  if (count > kMost) lines.push_back(fmt::format("{} more rules", count - kMost));
}

void add_role_lines(const Outcome& outcome, launch::Words& lines) {
  const RoleResult* const unready =
      outcome.ending == Ending::kNoServer ? failed_role(outcome) : nullptr;
  for (const RoleResult& result : outcome.roles) {
    const std::string who = launch::role_in_words(result.role.name);
    if (result.restarts != 0) lines.push_back(who + " was restarted " + times(result.restarts));
    if (result.exit && result.exit->status != 0 && !crashed(result.exit) && &result != unready) {
      lines.push_back(who + ' ' + exit_in_words(*result.exit));
    }
  }
}

// All the ranks of a job may crash alike.
void add_crash_lines(const Outcome& outcome, launch::Words& lines) {
  constexpr std::size_t kMost = 8;
  const std::vector<Crash> crashes = unexpected_crashes(outcome);
  for (std::size_t i = 0; i < std::min(crashes.size(), kMost); ++i) {
    lines.push_back(crash_in_words(crashes[i]));
    if (crashes[i].pid != 0) lines.back() += fmt::format(" (process {})", crashes[i].pid);
  }
  if (crashes.size() > kMost)
    lines.push_back(fmt::format("{} more crashed", crashes.size() - kMost));
}

}  // namespace

std::string signal_name(int signal) {
  const char* name = ::sigabbrev_np(signal);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
}

std::string crash_in_words(const Crash& crash) {
  const std::string where = crash.node != 0 ? fmt::format(" on node {}", crash.node) : "";
  return fmt::format("{}{} died of {}", crash.name, where, signal_name(crash.signal));
}

std::vector<Crash> unexpected_crashes(const Outcome& outcome) {
  std::vector<Crash> crashes = outcome.crashes;
  std::erase_if(crashes, [&](const Crash& crash) {
    return std::ranges::count(outcome.options.expect, signal_name(crash.signal)) != 0;
  });
  return crashes;
}

std::string exit_in_words(const Exit& exit) {
  if (exit.injected) return "was killed by a rule";
  if (exit.signal != 0) return "died of " + signal_name(exit.signal);
  return fmt::format("exited with status {}", exit.status);
}

bool crashed(const std::optional<Exit>& exit) {
  return exit && exit->signal != 0 && !exit->injected;
}

std::string sign_in_words(const launch::Readiness& ready, bool past) {
  using enum launch::Readiness::Sign;
  const char* const tense = past ? "ed" : "";
  if (ready.sign == kPrints)
    return fmt::format("print{} {}", tense, rules::quoted_word(ready.text));
  if (ready.sign != kListens) return fmt::format("exit{}", tense);
  return fmt::format("listen{}{}", tense,
                     ready.port != 0 ? fmt::format(" on port {}", ready.port) : "");
}

std::string verdict_in_words(const Outcome& outcome) {
  return outcome.verified == launch::kTimedOut
             ? "--verify timed out"
             : fmt::format("--verify exited with status {}", outcome.verified.value_or(0));
}

std::vector<std::string> shortfalls(const Outcome& outcome) {
  if (const RoleResult* failed = failed_role(outcome);
      failed && outcome.ending == Ending::kNoServer) {
    const launch::Readiness& ready = failed->role.ready;
    std::string reason = launch::role_in_words(failed->role.name) + ' ' +
                         exit_in_words(failed->exit.value_or(Exit{}));
    if (ready.sign != launch::Readiness::Sign::kExits)
      reason += " before it " + sign_in_words(ready, true);
    return {failed->restarts == 0 ? reason : "after its restart, " + reason};
  }
  std::vector<std::string> reasons;
  for (const RuleResult& rule : outcome.rules) {
    if (!should_have_fired(rule)) continue;
    reasons.push_back(fmt::format("'{}' never fired", rule.text));
    if (rule.matched != 0) reasons.back() += ", though it matched " + times(rule.matched);
  }
  for (const EventResult& event : outcome.expected) {
    if (event.seen == 0) reasons.push_back(event.text + " was expected, and never seen");
  }
  for (const RoleResult& result : outcome.roles) {
    if (!crashed(result.exit)) continue;
    reasons.push_back(fmt::format("{} crashed: it {}", launch::role_in_words(result.role.name),
                                  exit_in_words(result.exit.value_or(Exit{}))));
  }
  if (outcome.verified.value_or(0) != 0) reasons.push_back(verdict_in_words(outcome));
  return reasons;
}

std::string summary(const Outcome& outcome) {
  if (outcome.ending == Ending::kError) return "fabric-sim: " + outcome.error + '\n';

  launch::Words lines;
  if (outcome.options.check) lines = check::summary_lines(outcome.findings, outcome.suppressed);
  add_rule_lines(outcome, lines);
  for (const auto* events : {&outcome.expected, &outcome.until}) {
    for (const EventResult& event : *events) {
      if (event.seen != 0) {
        const std::string line = fmt::format("{} was seen {}", event.text, times(event.seen));
        if (std::ranges::count(lines, line) == 0) lines.push_back(line);  // It may be in both.
      } else if (events == &outcome.until && outcome.ending != Ending::kUntil) {
        lines.push_back(event.text + " was never seen");
      }
    }
  }
  for (std::string& line : cause_lines(outcome)) lines.push_back(std::move(line));
  for (std::string& line : stack_lines(outcome.stacks, stacks::Length::kShort)) {
    lines.push_back(std::move(line));
  }
  lines.insert(lines.end(), outcome.remarks.begin(), outcome.remarks.end());
  add_role_lines(outcome, lines);
  if (outcome.ending == Ending::kUntil && crashed(outcome.command)) {
    lines.push_back("the command " + exit_in_words(outcome.command.value_or(Exit{})));
  }
  add_crash_lines(outcome, lines);
  for (std::string& reason : shortfalls(outcome)) lines.push_back(std::move(reason));
  if (outcome.options.exact) {
    std::ranges::copy(schedule_lines(outcome.schedule, outcome.options), std::back_inserter(lines));
  }

  lines.push_back(fmt::format("{}; seed {}, exit status {}", ending_in_words(outcome),
                              outcome.options.seed.value_or(0), outcome.status));
  std::string text;
  for (const std::string& line : lines) text += "fabric-sim: " + rules::printable(line) + '\n';
  if (outcome.status != 0 && (outcome.options.exact || !outcome.options.faults.empty())) {
    text += "fabric-sim: to repeat: " + launch::to_command_line(outcome.options) + '\n';
  }
  return text;
}

}  // namespace fabric::supervisor
