#include "command/sweep/shrink.h"

#include <fmt/core.h>

#include <algorithm>

#include "command/launch/files.h"
#include "command/launch/status.h"
#include "command/sweep/pool.h"
#include "command/sweep/reduce.h"
#include "command/sweep/symptom.h"
#include "shared/rules/spelling.h"

namespace fabric::sweep {
namespace {

void tell(const std::string& text) {
  fmt::print(stderr, "fabric-sim: {}\n", rules::printable(text));
}

std::string faults_in_words(std::size_t count) {
  return fmt::format("{} fault{}", count, count == 1 ? "" : "s");
}

class Shrinker {
 public:
  Shrinker(const ShrinkRequest& request, const Recording& recorded)
      : request_(request), options_(recorded.outcome.options) {
    if (request.timeout) options_.timeout = request.timeout;
    // Taking a fault away may turn the failure into a hang.
    if (!options_.timeout) {
      options_.timeout = std::chrono::ceil<std::chrono::seconds>(std::chrono::seconds(10) +
                                                                 5 * recorded.outcome.elapsed);
    }
    if (!request.seen.empty()) options_.expect.push_back(request.seen);

    const Finished clean = pool_.run(options_with({}));
    usual_leaks_ = leaks_of(clean.recording);
    target_ = diagnose(recorded, usual_leaks_);
    if (request.seen.empty() && target_.verdict == Verdict::kPassed) {
      throw launch::Refusal(
          "the recorded run passed; if an event is its failure, name it with --seen");
    }
    if (shows_failure(clean.recording)) {
      throw launch::Refusal("there is nothing to shrink: with no fault at all, " + failure());
    }
  }

  std::string failure() const {
    return request_.seen.empty() ? target_.text() : request_.seen + " is seen";
  }

  launch::Options options_with(launch::Words rules) const {
    return with_faults(options_, std::move(rules));
  }

  // In how many of the trials the rules bring the failure. Keeps the last of those, if asked to.
  int failures_in_trials(const launch::Words& rules, const std::string& out = "") {
    int failures = 0;
    for (int trial = 0; trial < request_.trials; ++trial) {
      const Finished finished = pool_.run(options_with(rules));
      if (!shows_failure(finished.recording)) continue;
      ++failures;
      if (!out.empty()) finished.keep(out);
    }
    return failures;
  }

  // A failure that comes every time must stay so. One that needs a race need only come once.
  bool keeps_failure(const launch::Words& rules, bool every_time) {
    for (int trial = 0; trial < request_.trials; ++trial) {
      if (shows_failure(pool_.run(options_with(rules)).recording) != every_time) return !every_time;
    }
    return every_time;
  }

 private:
  bool shows_failure(const Recording& recording) const {
    if (!request_.seen.empty()) return recording.outcome.expected.back().seen != 0;
    const bool leak = target_.verdict == Verdict::kLeak;
    return (leak ? diagnose(recording, usual_leaks_) : ending_of(recording)) == target_;
  }

  const ShrinkRequest& request_;
  launch::Options options_;
  Pool pool_;
  Leaks usual_leaks_;
  Symptom target_;
};

}  // namespace

int shrink(const ShrinkRequest& request) {
  const Recording recorded = load_recording(results_directory(request.path));
  if (recorded.outcome.ending == supervisor::Ending::kInterrupted && request.seen.empty()) {
    throw launch::Refusal(
        "the recorded run was interrupted; to shrink a hang, record it with --timeout");
  }
  const launch::Words pins = pinned_faults(recorded);
  if (pins.empty()) throw launch::Refusal("there is nothing to shrink: no fault fired in that run");
  if (!request.out.empty()) launch::make_directories(request.out);

  Shrinker shrinker(request, recorded);
  tell("the failure: " + shrinker.failure());
  const int before = shrinker.failures_in_trials(pins);
  tell(fmt::format("with {}, it came in {} of {} trials", faults_in_words(pins.size()), before,
                   request.trials));
  if (before == 0) {
    tell("it does not repeat; if it needs a race, raise --trials");
    return launch::kUnmet;
  }

  const launch::Words fewest = reduce(pins, [&](const launch::Words& rules) {
    const bool kept = shrinker.keeps_failure(rules, before == request.trials);
    if (kept) tell("down to " + faults_in_words(rules.size()));
    return kept;
  });
  const int after = shrinker.failures_in_trials(fewest, request.out);
  tell(fmt::format("with {}, it came in {} of {} trials", faults_in_words(fewest.size()), after,
                   request.trials));
  fmt::print("{}\n", launch::to_command_line(shrinker.options_with(fewest)));
  return after != 0 ? 0 : launch::kUnmet;
}

}  // namespace fabric::sweep
