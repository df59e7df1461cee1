#include "command/supervisor/plan.h"

#include <fmt/core.h>
#include <sys/random.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "command/launch/files.h"
#include "command/launch/status.h"
#include "command/supervisor/exact.h"
#include "command/supervisor/outcome.h"
#include "shared/board/run.h"
#include "shared/rules/language.h"
#include "shared/rules/names.h"
#include "shared/trace/record.h"

namespace fabric::supervisor {
namespace {

static_assert(launch::kMostDevices == rules::kMaxDevices);

// Calls `check`, and says which flag its complaint is about.
template <typename Check>
void about_flag(const char* flag, Check check) {
  try {
    check();
  } catch (const std::exception& error) {
    throw launch::Refusal(fmt::format("{}: {}", flag, error.what()));
  }
}

// Short enough to type.
std::uint64_t random_seed() {
  std::uint32_t seed = 0;
  checked(::getrandom(&seed, sizeof seed, 0), "cannot get a random number");
  return seed;
}

void check_commands(const launch::Options& options) {
  if (options.command.empty()) {
    throw launch::Refusal("name a command: fabric-sim run [OPTIONS] -- CMD...");
  }
  for (const launch::Role& role : options.roles) {
    if (role.node > options.nodes) {
      throw launch::Refusal(fmt::format("role {} needs node {}, and --nodes is {}", role.name,
                                        role.node, options.nodes));
    }
    if (role.name == launch::kServerRole && !options.server.empty()) {
      throw launch::Refusal("--server is the role named server, and there is another of that name");
    }
  }
  if (options.nodes > 1) return;
  if (!options.server.empty()) throw launch::Refusal("--server needs node 2, and --nodes is 1");
  if (launch::names_server(launch::join(options.command, " "))) {
    throw launch::Refusal("{server} is the address of node 2, and --nodes is 1");
  }
}

board::Settings settings_of(const launch::Options& options) {
  return {
      .backend = static_cast<rules::Backend>(
          rules::value_of(rules::Vocabulary::kBackend, options.backend)),
      .nodes = static_cast<std::uint32_t>(options.nodes),
      .devices = static_cast<std::uint32_t>(options.devices),
      .seed = options.seed.value_or(0),
      .time_scale = options.time_scale,
      .profile = options.profile == "rxe"      ? board::Profile::kRxe
                 : options.profile == "strict" ? board::Profile::kStrict
                                               : board::Profile::kHardware,
      .pcap = !options.pcap.empty(),
      .exact = options.exact,
      .check = options.check,
  };
}

bool awaits_routine_event(const launch::Words& words) {
  bool routine = false;
  for (const std::string& word : words) {
    routine |= std::ranges::any_of(launch::event_names(word), rules::is_routine);
  }
  return routine;
}

void read_pins(const std::string& path, Plan& plan) {
  std::ifstream text(path);
  if (!text) throw_errno("cannot open " + path);
  plan.pins.read(text, path, plan.settings);
}

// An earlier run's files must not pass for this one's.
void prepare_output(const std::string& directory) {
  launch::make_directories(directory);
  for (const std::string_view name : {trace::kFileName, std::string_view(kOutcomeFile)}) {
    launch::write_file(fmt::format("{}/{}", directory, name), "");
  }
  std::filesystem::remove(directory + '/' + schedule::kJournalFile);
}

}  // namespace

Plan make_plan(launch::Options options) {
  if (!options.seed) options.seed = random_seed();
  Plan plan{.settings = settings_of(options)};
  about_flag("--adapter", [&] {
    plan.settings.adapter =
        launch::make_adapter(options.adapter.description, plan.settings.profile);
  });

  about_flag("--fault", [&] {
    if (options.faults.size() > board::kMaxRules) {
      throw launch::Refusal(fmt::format("a run has at most {} rules", board::kMaxRules));
    }
    for (const std::string& text : options.faults) {
      plan.rules.push_back(rules::parse_rule(text));
      board::check_rule(plan.rules.back(), plan.settings);
    }
    const std::string crowded = rules::refusal(plan.rules, plan.settings.backend);
    if (!crowded.empty()) throw launch::Refusal(crowded);
  });
  if (!options.pins.empty()) about_flag("--pins", [&] { read_pins(options.pins, plan); });
  plan.settings.given_rules =
      static_cast<std::uint32_t>(plan.rules.size() + plan.pins.initial_rules());
  bool detailed = !options.out.empty();
  about_flag("--expect", [&] { detailed |= awaits_routine_event(options.expect); });
  about_flag("--until", [&] { detailed |= awaits_routine_event(options.until); });
  if (detailed) plan.settings.trace_level = trace::Level::kDetail;
  about_flag("--suppressions", [&] {
    for (const std::string& file : options.suppressions) plan.suppressions.load(file);
  });
  check_commands(options);
  check_exactness(options);
  plan.roles = launch::roles_of(options);

  plan.delegate = backends::find_delegate(options);
  if (plan.delegate == nullptr) plan.backend = backends::make_backend(options);

  if (!options.out.empty()) about_flag("--out", [&] { prepare_output(options.out); });
  if (!options.pcap.empty()) about_flag("--pcap", [&] { launch::write_file(options.pcap, ""); });
  plan.options = std::move(options);
  return plan;
}

}  // namespace fabric::supervisor
