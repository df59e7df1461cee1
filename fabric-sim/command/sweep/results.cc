#include "command/sweep/results.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "command/launch/process.h"
#include "command/launch/status.h"
#include "shared/rules/spelling.h"

namespace fabric::sweep {
namespace {

using nlohmann::json;

constexpr const char* kSweepFormat = "fabric-sim-sweep";
constexpr int kSweepVersion = 2;

Verdict verdict_named(const std::string& name) {
  const auto* found = std::ranges::find(kVerdictNames, name);
  if (found == kVerdictNames.end()) throw launch::Refusal("no outcome " + rules::quoted_word(name));
  return static_cast<Verdict>(found - kVerdictNames.begin());
}

// The reverse of launch::to_arguments().
launch::Options options_in(const launch::Words& words) {
  launch::Options options;
  std::size_t at = 0;
  for (; words.at(at) != "--"; ++at) {
    const std::string name = words[at].substr(2);
    const bool is_switch = std::ranges::any_of(launch::option_specs(), [&](const auto& spec) {
      return spec.name == name && spec.value.empty();
    });
    launch::set_option(options, name, is_switch ? "true" : words.at(++at));
  }
  options.command.assign(words.begin() + static_cast<std::ptrdiff_t>(at) + 1, words.end());
  return options;
}

Sweep sweep_in(const json& object) {
  if (object.at("format") != kSweepFormat) throw launch::Refusal("its format is another");
  if (object.at("version") != 1 && object.at("version") != kSweepVersion) {
    throw launch::Refusal(fmt::format("it has version {}, and we read versions 1 to {}",
                                      object.at("version").dump(), kSweepVersion));
  }
  Sweep sweep{object.at("request"), options_in(object.at("arguments")), object.at("points")};
  for (const json& leak : object.at("usual_leaks")) {
    sweep.usual.leaks[{leak.at("node").get<std::uint32_t>(), leak.at("kind").get<std::string>()}] =
        leak.at("count");
  }
  sweep.usual.misuses = object.value("usual_misuses", std::set<std::string>{});
  if (object.contains("idle")) sweep.usual.idle = object.at("idle").get<std::set<std::string>>();
  for (const json& trial : object.at("trials")) {
    sweep.trials.push_back(
        {trial.at("rules"),
         {verdict_named(trial.at("outcome")), trial.at("what"), trial.at("after"),
          trial.value("stacks", launch::Words{}), trial.value("by_stack", false)},
         trial.at("milliseconds")});
    if (trial.contains("schedule"))
      sweep.trials.back().schedule = trial.at("schedule").get<std::uint64_t>();
  }
  return sweep;
}

std::string describe(const Sweep& sweep, const Finding& finding, const std::string& out) {
  constexpr std::size_t kMostOthers = 3;
  const std::size_t first = finding.trials.front();
  launch::Words lines{fmt::format("{}: {}", name_of(finding.symptom.verdict),
                                  rules::printable(finding.symptom.text()))};
  for (const std::string& stack : finding.symptom.stacks) {
    lines.push_back((lines.size() == 1 ? "  at:      " : "           ") + rules::printable(stack));
  }
  lines.push_back("  repeat:  " + launch::to_command_line(sweep.options_of(first)));
  if (!out.empty()) {
    lines.push_back("  look:    fabric-sim report " + launch::shell_quote(kept_trial(out, first)));
  }
  const std::size_t others = finding.trials.size() - 1;
  for (std::size_t i = 1; i <= std::min(others, kMostOthers); ++i) {
    lines.push_back((i == 1 ? "  also by: " : "           ") +
                    rules::printable(sweep.trials[finding.trials[i]].name()));
  }
  if (others > kMostOthers) {
    lines.push_back(fmt::format("           and {} more", others - kMostOthers));
  }
  return launch::join(lines, "\n") + '\n';
}

}  // namespace

std::string Trial::name() const {
  launch::Words parts = rules;
  if (schedule) parts.push_back(fmt::format("schedule {}", *schedule));
  return parts.empty() ? "no fault" : launch::join(parts, " + ");
}

std::size_t Sweep::count(Verdict verdict) const {
  return std::ranges::count(trials, verdict, [](const Trial& t) { return t.symptom.verdict; });
}

launch::Options Sweep::options_of(std::size_t trial) const {
  launch::Words rules = options.faults;
  rules.insert(rules.end(), trials.at(trial).rules.begin(), trials.at(trial).rules.end());
  launch::Options own = with_faults(options, std::move(rules));
  if (const auto seed = trials.at(trial).schedule) {
    own.seed = seed;
    own.preempt.clear();
  }
  if (trials.at(trial).symptom.verdict == Verdict::kStuck)
    own.linger = own.linger.value_or(own.timeout.value_or(Duration{}));
  return own;
}

std::vector<Finding> findings_of(const Sweep& sweep) {
  std::map<Symptom, std::vector<std::size_t>, ByBug> groups;
  for (std::size_t i = 0; i < sweep.trials.size(); ++i) {
    const Symptom& symptom = sweep.trials[i].symptom;
    if (is_finding(symptom.verdict)) groups[symptom].push_back(i);
  }
  std::vector<Finding> findings;
  findings.reserve(groups.size());
  for (auto& [symptom, trials] : groups) findings.push_back({symptom, std::move(trials)});
  return findings;
}

std::string kept_trial(const std::string& out, std::size_t trial) {
  return fmt::format("{}{}trial-{}", out, out.ends_with('/') ? "" : "/", trial + 1);
}

std::string tally(const Sweep& sweep) {
  launch::Words parts;
  for (const Verdict verdict :
       {Verdict::kPassed, Verdict::kHandled, Verdict::kCrash, Verdict::kWrong, Verdict::kMisuse,
        Verdict::kHang, Verdict::kStuck, Verdict::kLeak, Verdict::kNotReached, Verdict::kNotRun}) {
    const std::size_t count = sweep.count(verdict);
    if (count != 0) parts.push_back(fmt::format("{} {}", count, name_of(verdict)));
  }
  return parts.empty() ? "none" : launch::join(parts, ", ");
}

std::string summary(const Sweep& sweep, const std::string& out) {
  const std::vector<Finding> findings = findings_of(sweep);
  std::string text;
  for (const Finding& finding : findings) text += describe(sweep, finding, out) + '\n';
  return text + fmt::format("{} finding{} in {} trials: {}\n",
                            findings.empty() ? "no" : std::to_string(findings.size()),
                            findings.size() == 1 ? "" : "s", sweep.trials.size(), tally(sweep));
}

std::string to_json(const Sweep& sweep) {
  json object{{"format", kSweepFormat},   {"version", kSweepVersion},
              {"request", sweep.request}, {"arguments", launch::to_arguments(sweep.options)},
              {"points", sweep.points},   {"usual_leaks", json::array()},
              {"trials", json::array()}};
  for (const auto& [key, count] : sweep.usual.leaks) {
    object["usual_leaks"].push_back({{"node", key.first}, {"kind", key.second}, {"count", count}});
  }
  object["usual_misuses"] = sweep.usual.misuses;
  if (sweep.usual.idle) object["idle"] = *sweep.usual.idle;
  for (const Trial& trial : sweep.trials) {
    object["trials"].push_back({{"rules", trial.rules},
                                {"outcome", name_of(trial.symptom.verdict)},
                                {"what", trial.symptom.what},
                                {"after", trial.symptom.after},
                                {"milliseconds", trial.milliseconds}});
    if (trial.schedule) object["trials"].back()["schedule"] = *trial.schedule;
    if (trial.symptom.stacks.empty()) continue;
    object["trials"].back().update(
        {{"stacks", trial.symptom.stacks}, {"by_stack", trial.symptom.by_stack}});
  }
  return object.dump(1, ' ', false, json::error_handler_t::replace) + '\n';
}

Sweep parse_sweep(const std::string& text) {
  try {
    return sweep_in(json::parse(text));
  } catch (const std::exception& error) {
    throw launch::Refusal(std::string("not the results of a sweep: ") + error.what());
  }
}

}  // namespace fabric::sweep
