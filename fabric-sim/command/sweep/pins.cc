#include "command/sweep/pins.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <unordered_set>

#include "command/launch/files.h"
#include "command/launch/status.h"
#include "command/launch/steering.h"
#include "shared/rules/quantity.h"
#include "shared/rules/spelling.h"

namespace fabric::sweep {
namespace {

using trace::Entry;
using trace::Kind;

// Whether the trace has the end of the command, and each rule that the outcome says has fired.
bool is_whole(const Recording& recording) {
  const supervisor::Outcome& outcome = recording.outcome;
  bool ended = false;
  std::set<std::size_t> fired;
  for (const Entry& entry : recording.entries) {
    ended |= entry.kind == Kind::kExit && entry.name == "command";
    if (entry.kind == Kind::kFault) fired.insert(entry.rule);
  }
  for (std::size_t i = 0; i < outcome.rules.size(); ++i) {
    const supervisor::RuleResult& rule = outcome.rules[i];
    if (!rule.live && rule.fired != 0 && !fired.contains(i + 1)) return false;
  }
  return outcome.command ? ended : !recording.entries.empty();
}

// By rule, what was done to it from outside the run: "; added 1s; removed 2s".
std::map<std::uint32_t, std::string> outside_changes(const Recording& recording) {
  std::map<std::uint32_t, std::string> changes;
  std::optional<Duration> start;
  for (const Entry& entry : recording.entries) {
    if (!start && entry.kind == Kind::kStart && entry.name == "command") start = entry.time;
    if (entry.kind != Kind::kRule || entry.status != "outside") continue;
    const auto at = std::chrono::floor<std::chrono::microseconds>(
        std::max(entry.time - start.value_or(entry.time), Duration::zero()));
    changes[entry.rule] += fmt::format("; {} {}", entry.name, rules::format_duration(at));
  }
  return changes;
}

// Empty if the firing is not ours to repeat.
std::string line_for(const Entry& firing, const supervisor::RuleResult& rule,
                     const std::string& changes) {
  // A rule for a whole node is traced when it is due, and may then have found nobody to strike.
  if (rule.fired == 0) return {};
  const bool is_own_pin = firing.pin == rule.text;
  if (!rule.live) {
    const bool holds = firing.name == "hold-completion" || firing.name == "starve-recv";
    return is_own_pin || holds ? firing.pin + changes : firing.pin;
  }
  if (!changes.starts_with("; added")) return {};
  // Only the link numbers its sites from the start. Other pins count from the rule's adding.
  const bool numbered = firing.conn != 0 && firing.attempt != 0 && !is_own_pin;
  return numbered ? firing.pin : rule.text + changes;
}

void tell_of_variable(const std::string& text) {
  fmt::print(stderr, "fabric-sim: {}\n", rules::printable(text));
}

}  // namespace

bool is_cut_short(const Recording& recording) {
  return std::ranges::any_of(recording.entries, [](const Entry& entry) {
    return entry.kind == Kind::kTruncated && entry.name != "details";
  });
}

launch::Words pinned_faults(const Recording& recording) {
  const supervisor::Outcome& outcome = recording.outcome;
  if (recording.damaged_lines != 0) {
    throw launch::Refusal("the trace has damaged lines, so which faults fired is not known");
  }
  if (is_cut_short(recording) && outcome.options.pins.empty()) return outcome.options.faults;
  if (is_cut_short(recording) || !is_whole(recording)) {
    throw launch::Refusal("the trace lacks part of its run, so which faults fired is not known");
  }
  std::map<std::uint32_t, std::string> changes = outside_changes(recording);
  launch::Words pins;
  std::unordered_set<std::string> seen;
  for (const Entry& entry : recording.entries) {
    if (entry.kind != Kind::kFault || entry.rule - 1 >= outcome.rules.size()) continue;
    std::string line = line_for(entry, outcome.rules[entry.rule - 1], changes[entry.rule]);
    if (!line.empty() && seen.insert(line).second) pins.push_back(std::move(line));
  }
  return pins;
}

launch::Options with_pins(launch::Options options, const launch::Words& pins,
                          const std::string& file) {
  constexpr std::size_t kMostAsRules = 32;
  const bool few = pins.size() <= kMostAsRules && std::ranges::none_of(pins, [](const auto& pin) {
                     return pin.find(';') != std::string::npos;
                   });
  if (!few) launch::write_file(file, launch::join(pins, "\n") + '\n');
  options.pins = few ? "" : file;
  return with_faults(std::move(options), few ? pins : launch::Words{});
}

// One that is set wins, so that a replay can try another value.
launch::Words restore_variables(const supervisor::Outcome& recorded) {
  if (!recorded.environment) return {};
  const launch::Environment& then = *recorded.environment;
  for (const auto& [name, value] : launch::steering_variables()) {
    const auto earlier = then.find(name);
    if (earlier != then.end() && earlier->second == value) continue;
    tell_of_variable(fmt::format(
        "{}={} now, but it was {} in the recorded run", name, launch::shell_quote(value),
        earlier == then.end() ? "not set" : launch::shell_quote(earlier->second)));
  }
  launch::Words restored;
  for (const auto& [name, value] : then) {
    if (!launch::is_recordable(name, value) || std::getenv(name.c_str()) != nullptr) continue;
    ::setenv(name.c_str(), value.c_str(), 0);
    restored.push_back(name + '=' + launch::shell_quote(value));
  }
  if (!restored.empty()) {
    tell_of_variable("set as in the recorded run: " + launch::join(restored, " "));
  }
  return restored;
}

}  // namespace fabric::sweep
