#include "supervisor/plan.h"

#include <fmt/core.h>
#include <sys/random.h>

#include <algorithm>

#include "base/error.h"
#include "board/run.h"
#include "faults/language.h"
#include "faults/names.h"
#include "run/files.h"
#include "run/status.h"
#include "supervisor/outcome.h"
#include "trace/record.h"

namespace fabric::supervisor {
namespace {

// Calls `check`, and says which flag its complaint is about.
template <typename Check>
void about_flag(const char* flag, Check check) {
  try {
    check();
  } catch (const std::exception& error) {
    throw run::Refusal(fmt::format("{}: {}", flag, error.what()));
  }
}

// Short enough to type.
std::uint64_t random_seed() {
  std::uint32_t seed = 0;
  checked(::getrandom(&seed, sizeof seed, 0), "cannot get a random number");
  return seed;
}

void check_commands(const run::Options& options) {
  if (options.command.empty()) {
    throw run::Refusal("name a command: fabric-sim run [OPTIONS] -- CMD...");
  }
  if (options.nodes > 1) return;
  if (!options.server.empty()) throw run::Refusal("--server needs node 2, and --nodes is 1");
  if (run::join(options.command, " ").find("{server}") != std::string::npos) {
    throw run::Refusal("{server} is the address of node 2, and --nodes is 1");
  }
}

board::Settings settings_of(const run::Options& options) {
  return {
      .backend = static_cast<faults::Backend>(
          faults::value_of(faults::Vocabulary::kBackend, options.backend)),
      .nodes = static_cast<std::uint32_t>(options.nodes),
      .devices = static_cast<std::uint32_t>(options.devices),
      .seed = options.seed.value_or(0),
      .time_scale = options.time_scale,
      .profile = options.profile == "rxe"      ? board::Profile::kRxe
                 : options.profile == "strict" ? board::Profile::kStrict
                                               : board::Profile::kHardware,
      .pcap = !options.pcap.empty(),
  };
}

bool awaits_routine_event(const run::Words& words) {
  bool routine = false;
  for (const std::string& word : words) {
    routine |= std::ranges::any_of(faults::event_names(word), faults::is_routine);
  }
  return routine;
}

// An earlier run's files must not pass for this one's.
void prepare_output(const std::string& directory) {
  run::make_directories(directory);
  for (const std::string_view name : {trace::kFileName, std::string_view(kOutcomeFile)}) {
    run::write_file(fmt::format("{}/{}", directory, name), "");
  }
}

}  // namespace

Plan make_plan(run::Options options) {
  if (!options.seed) options.seed = random_seed();
  Plan plan{.settings = settings_of(options)};

  about_flag("--fault", [&] {
    if (options.faults.size() > board::kMaxRules) {
      throw run::Refusal(fmt::format("a run has at most {} rules", board::kMaxRules));
    }
    for (const std::string& text : options.faults) {
      plan.rules.push_back(faults::parse_rule(text));
      board::check_rule(plan.rules.back(), plan.settings.backend, plan.settings.nodes);
    }
    const std::string crowded = faults::refusal(plan.rules, plan.settings.backend);
    if (!crowded.empty()) throw run::Refusal(crowded);
  });
  bool detailed = !options.out.empty();
  about_flag("--expect", [&] { detailed |= awaits_routine_event(options.expect); });
  about_flag("--until", [&] { detailed |= awaits_routine_event(options.until); });
  if (detailed) plan.settings.trace_level = trace::Level::kDetail;
  check_commands(options);

  plan.delegate = backends::find_delegate(options);
  if (plan.delegate == nullptr) plan.backend = backends::make_backend(options);

  if (!options.out.empty()) about_flag("--out", [&] { prepare_output(options.out); });
  if (!options.pcap.empty()) about_flag("--pcap", [&] { run::write_file(options.pcap, ""); });
  plan.options = std::move(options);
  return plan;
}

}  // namespace fabric::supervisor
