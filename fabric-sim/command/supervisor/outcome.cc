#include "command/supervisor/outcome.h"

#include <nlohmann/json.hpp>

#include "command/causes/cause_json.h"
#include "command/check/finding_json.h"
#include "command/launch/status.h"
#include "command/stacks/frame_json.h"

namespace fabric::supervisor {

NLOHMANN_JSON_SERIALIZE_ENUM(Ending, {{Ending::kError, "error"},
                                      {Ending::kFinished, "finished"},
                                      {Ending::kUntil, "until"},
                                      {Ending::kTimeout, "timeout"},
                                      {Ending::kInterrupted, "interrupted"},
                                      {Ending::kNoServer, "no-server"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Exit, status, signal, injected)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Crash, node, pid, name, signal)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RuleResult, text, matched, fired, live)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EventResult, text, seen)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PreemptionResult, text, thread, call, stack)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Schedule, digest, hand_overs, deadlock, escaped, divergence,
                                   preemptions)

namespace {

using nlohmann::json;

constexpr const char* kOutcomeFormat = "fabric-sim-run";
constexpr int kOutcomeVersion = 2;

json options_object(const launch::Options& options) {
  json object = json::object();
  for (const launch::OptionSpec& spec : launch::option_specs()) {
    const launch::Words values = spec.get(options);
    if (!values.empty())
      object[std::string(spec.name)] = spec.repeats ? json(values) : json(values[0]);
  }
  return object;
}

launch::Options options_from(const json& object) {
  launch::Options options;
  for (const auto& [name, values] : object.items()) {
    // A lone value is a range of itself.
    for (const json& value : values) launch::set_option(options, name, value.get<std::string>());
  }
  return options;
}

std::optional<Exit> exit_from(const json& value) {
  return value.is_null() ? std::nullopt : std::optional(value.get<Exit>());
}

json json_of(const std::optional<Exit>& exit) { return exit ? json(*exit) : json(); }

void add_roles(json& object, const Outcome& outcome) {
  object["roles"] = json::array();
  object["server_exit"] = json();
  for (const RoleResult& result : outcome.roles) {
    object["roles"].push_back({{"name", result.role.name},
                               {"ready", result.ready},
                               {"restarts", result.restarts},
                               {"exit", json_of(result.exit)}});
    if (result.role.name == launch::kServerRole) object["server_exit"] = json_of(result.exit);
  }
}

std::vector<RoleResult> roles_from(const json& object, const Outcome& outcome) {
  const std::vector<launch::Role> roles = launch::roles_of(outcome.options);
  std::vector<RoleResult> results;
  if (object.at("version") == 1) {
    if (outcome.options.server.empty()) return results;
    const bool command_started = outcome.elapsed != Duration::zero();
    return {{roles.front(), command_started, 0, exit_from(object.at("server_exit"))}};
  }
  for (const json& result : object.at("roles")) {
    results.push_back({roles.at(results.size()), result.at("ready").get<bool>(),
                       result.at("restarts").get<int>(), exit_from(result.at("exit"))});
  }
  return results;
}

Outcome outcome_from(const json& object) {
  if (object.at("format") != kOutcomeFormat) throw launch::Refusal("its format is another");
  if (object.at("version") != 1 && object.at("version") != kOutcomeVersion) {
    throw launch::Refusal("it has version " + object.at("version").dump() +
                          ", and we read versions 1 to " + std::to_string(kOutcomeVersion));
  }
  Outcome outcome{.options = options_from(object.at("options")),
                  .command = exit_from(object.at("command_exit")),
                  .elapsed = Duration(object.at("elapsed_ns").get<Duration::rep>())};
  object.at("command").get_to(outcome.options.command);
  outcome.roles = roles_from(object, outcome);
  object.at("status").get_to(outcome.status);
  object.at("ending").get_to(outcome.ending);
  object.at("error").get_to(outcome.error);
  if (object.contains("crashes")) object.at("crashes").get_to(outcome.crashes);
  if (object.contains("causes")) object.at("causes").get_to(outcome.causes);
  if (object.contains("stacks")) object.at("stacks").get_to(outcome.stacks);
  if (object.contains("verified")) outcome.verified = object.at("verified").get<int>();
  if (object.contains("environment"))
    object.at("environment").get_to(outcome.environment.emplace());
  object.at("rules").get_to(outcome.rules);
  object.at("expected").get_to(outcome.expected);
  object.at("until").get_to(outcome.until);
  if (outcome.options.check) {
    object.at("findings").get_to(outcome.findings);
    object.at("suppressed").get_to(outcome.suppressed);
  }
  if (outcome.options.exact) object.at("schedule").get_to(outcome.schedule);
  object.at("remarks").get_to(outcome.remarks);
  return outcome;
}

}  // namespace

std::string to_json(const Outcome& outcome) {
  json object{
      {"format", kOutcomeFormat},
      {"version", kOutcomeVersion},
      {"options", options_object(outcome.options)},
      {"command", outcome.options.command},
      {"status", outcome.status},
      {"ending", outcome.ending},
      {"error", outcome.error},
      {"command_exit", json_of(outcome.command)},
      {"rules", outcome.rules},
      {"expected", outcome.expected},
      {"until", outcome.until},
      {"remarks", outcome.remarks},
      {"elapsed_ns", outcome.elapsed.count()},
  };
  if (!outcome.causes.empty()) object["causes"] = outcome.causes;
  add_roles(object, outcome);
  if (!outcome.crashes.empty()) object["crashes"] = outcome.crashes;
  if (!outcome.stacks.empty()) object["stacks"] = outcome.stacks;
  if (outcome.verified) object["verified"] = *outcome.verified;
  if (outcome.environment) object["environment"] = *outcome.environment;
  if (outcome.options.check) {
    object["findings"] = outcome.findings;
    object["suppressed"] = outcome.suppressed;
  }
  if (outcome.options.exact) object["schedule"] = outcome.schedule;
  // An argument may be any bytes, and JSON holds only UTF-8.
  return object.dump(2, ' ', false, json::error_handler_t::replace) + '\n';
}

Outcome parse_outcome(const std::string& text) {
  try {
    return outcome_from(json::parse(text));
  } catch (const std::exception& error) {
    throw launch::Refusal(std::string("not the outcome of a run: ") + error.what());
  }
}

}  // namespace fabric::supervisor
