#include "command/sweep/replay.h"

#include <fmt/core.h>

#include "command/launch/files.h"
#include "command/sweep/pool.h"
#include "command/sweep/symptom.h"
#include "shared/rules/spelling.h"

namespace fabric::sweep {
namespace {

// How the second run differs from the first; nothing if it does not.
launch::Words divergences(const Recording& recorded, const Recording& again) {
  launch::Words differences;
  std::size_t missed = 0;
  for (const supervisor::RuleResult& rule : again.outcome.rules) {
    if (rule.live || rule.fired != 0 || ++missed > 1) continue;
    differences.push_back(fmt::format("it never came to '{}'", rule.text));
  }
  if (missed > 1) differences.back() += fmt::format(", nor to {} later faults", missed - 1);

  const std::string then = ending_of(recorded).what;
  const std::string now = ending_of(again).what;
  if (then != now) differences.push_back(fmt::format("before, {}; now, {}", then, now));
  return differences;
}

}  // namespace

int replay(const ReplayRequest& request) {
  const Recording recorded = load_recording(results_directory(request.path));
  launch::Options options = with_faults(recorded.outcome.options, pinned_faults(recorded));
  options.pcap = request.pcap;
  if (request.timeout) options.timeout = request.timeout;
  const auto is_live = [](const supervisor::RuleResult& rule) { return rule.live; };
  if (std::ranges::any_of(recorded.outcome.rules, is_live)) {
    fmt::print(stderr, "fabric-sim: rules that were added during the run are not replayed\n");
  }

  const Scratch scratch;
  options.out = request.out.empty() ? scratch.path() : request.out;
  int faithful = 0;
  std::optional<int> diverged_status;
  int status = 0;
  for (int round = 0; round < request.times; ++round) {
    supervisor::Outcome outcome = supervisor::run_to_end(options);
    status = outcome.status;
    outcome.options.out = request.out;
    outcome.options.faults.clear();  // `replay` is the short way to repeat it
    if (request.times == 1 || outcome.ending == supervisor::Ending::kError) {
      fmt::print(stderr, "{}", summary(outcome));
    }
    if (outcome.ending == supervisor::Ending::kError ||
        outcome.ending == supervisor::Ending::kInterrupted) {
      return status;
    }
    const launch::Words differences = divergences(recorded, load_recording(options.out));
    for (const std::string& difference : differences) {
      fmt::print(stderr, "fabric-sim: the run diverged: {}\n", rules::printable(difference));
    }
    if (differences.empty()) ++faithful;
    if (!differences.empty() && !diverged_status) diverged_status = status;
  }
  fmt::print(stderr, "fabric-sim: {} of {} went as recorded, with {} fault{}: {}\n", faithful,
             request.times, options.faults.size(), options.faults.size() == 1 ? "" : "s",
             rules::printable(ending_of(recorded).what));
  return diverged_status.value_or(status);
}

}  // namespace fabric::sweep
