#include "command/sweep/shrink.h"

#include <fmt/core.h>

#include <algorithm>

#include "command/launch/files.h"
#include "command/launch/status.h"
#include "command/sweep/baseline.h"
#include "command/sweep/pins.h"
#include "command/sweep/reduce.h"
#include "shared/rules/quantity.h"
#include "shared/rules/spelling.h"

namespace fabric::sweep {
namespace {

void tell(const std::string& text) {
  fmt::print(stderr, "fabric-sim: {}\n", rules::printable(text));
}

// What is shrunk is one list, of pins and preemptions. Only the latter begin with a digit.
bool is_preemption(const std::string& item) { return rules::is_numeric(item); }

std::string faults_in_words(const launch::Words& items) {
  const auto counted = [](std::size_t count, const char* noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
  };
  const std::size_t preemptions = std::ranges::count_if(items, is_preemption);
  std::string faults = counted(items.size() - preemptions, "fault");
  if (preemptions == 0) return faults;
  return (preemptions == items.size() ? "" : faults + " and ") + counted(preemptions, "preemption");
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
    std::erase(options_.expect, request.seen);
    if (!request.seen.empty()) options_.expect.push_back(request.seen);

    const Finished clean = pool_.run(options_with({}));
    usual_ = learn_usual(pool_, clean.recording);
    target_ = diagnose(recorded, usual_, LeaksOf::kAll);
    if (request.seen.empty() && target_.verdict == Verdict::kPassed) {
      throw launch::Refusal(
          check::count_errors(recorded.outcome.findings) != 0
              ? "there is nothing to shrink: --check finds the same with no fault at all"
              : "the recorded run passed; if an event is its failure, name it with --seen");
    }
    if (shows_failure(clean.recording)) {
      throw launch::Refusal("there is nothing to shrink: with no fault at all, " + failure());
    }
  }

  std::string failure() const {
    return request_.seen.empty() ? target_.text() : request_.seen + " is seen";
  }

  launch::Options options_with(const launch::Words& items, const std::string& file = "") const {
    launch::Words preemptions;
    launch::Words pins;
    for (const std::string& item : items)
      (is_preemption(item) ? preemptions : pins).push_back(item);
    launch::Options options = options_;
    if (options.exact)
      options.preempt = preemptions.empty() ? "none" : launch::join(preemptions, ",");
    return with_pins(options, pins, file.empty() ? scratch_.path() + "/pins.txt" : file);
  }

  // In how many of the trials the rules bring the failure. Keeps the last of those, if asked to.
  int failures_in_trials(const launch::Options& options, const std::string& out = "") {
    int failures = 0;
    for (int trial = 0; trial < request_.trials; ++trial) {
      const Finished finished = pool_.run(options);
      if (!shows_failure(finished.recording)) continue;
      ++failures;
      preemptions_ = finished.recording.outcome.schedule.preemptions;
      if (!out.empty()) finished.keep(out);
    }
    return failures;
  }

  // Of the last of those.
  const std::vector<supervisor::PreemptionResult>& preemptions() const { return preemptions_; }

  // A failure that comes every time must stay so. One that needs a race need only come once.
  bool keeps_failure(const launch::Words& rules, bool every_time) {
    const launch::Options options = options_with(rules);
    for (int trial = 0; trial < request_.trials; ++trial) {
      if (shows_failure(pool_.run(options).recording) != every_time) return !every_time;
    }
    return every_time;
  }

 private:
  bool shows_failure(const Recording& recording) const {
    if (!request_.seen.empty()) return recording.outcome.expected.back().seen != 0;
    // Not by stack: the program may have been rebuilt since.
    const auto is_target = [&](const Symptom& symptom) {
      return symptom.verdict == target_.verdict && symptom.text() == target_.text();
    };
    return is_target(ending_of(recording)) || is_target(diagnose(recording, usual_, LeaksOf::kAll));
  }

  const ShrinkRequest& request_;
  launch::Options options_;
  Pool pool_;
  Scratch scratch_;
  Usual usual_;
  Symptom target_;
  std::vector<supervisor::PreemptionResult> preemptions_;
};

}  // namespace

int shrink(const ShrinkRequest& asked) {
  ShrinkRequest request = asked;
  const std::string directory = results_directory(request.path);
  const Recording recorded = load_recording(directory);
  if (recorded.outcome.ending == supervisor::Ending::kInterrupted && request.seen.empty()) {
    throw launch::Refusal(
        "the recorded run was interrupted; to shrink a hang, record it with --timeout");
  }
  launch::Words pins = pinned_faults(recorded);
  for (const auto& preemption : recorded.outcome.schedule.preemptions)
    pins.push_back(preemption.text);
  if (recorded.outcome.options.exact && !recorded.outcome.schedule.escaped) request.trials = 1;
  if (pins.empty()) throw launch::Refusal("there is nothing to shrink: no fault fired in that run");
  if (!request.out.empty()) launch::make_directories(request.out);

  if (is_cut_short(recorded))
    tell("the trace reached its size limit, so only whole rules are taken away");
  launch::Words command = restore_variables(recorded.outcome);

  Shrinker shrinker(request, recorded);
  tell("the failure: " + shrinker.failure());
  const int before = shrinker.failures_in_trials(shrinker.options_with(pins));
  tell(fmt::format("with {}, it came in {} of {} trials", faults_in_words(pins), before,
                   request.trials));
  if (before == 0) {
    tell("it does not repeat; if it needs a race, raise --trials");
    return launch::kUnmet;
  }

  const launch::Words fewest = reduce(pins, [&](const launch::Words& rules) {
    const bool kept = shrinker.keeps_failure(rules, before == request.trials);
    if (kept) tell("down to " + faults_in_words(rules));
    return kept;
  });
  const launch::Options result = shrinker.options_with(
      fewest, (request.out.empty() ? directory : request.out) + "/fewest-pins.txt");
  const int after = shrinker.failures_in_trials(result, request.out);
  tell(fmt::format("with {}, it came in {} of {} trials", faults_in_words(fewest), after,
                   request.trials));
  if (supervisor::explains_preemptions(result)) {
    for (const auto& one : shrinker.preemptions()) tell(supervisor::preemption_in_words(one));
  }
  command.push_back(launch::to_command_line(result));
  fmt::print("{}\n", launch::join(command, " "));
  return after != 0 ? 0 : launch::kUnmet;
}

}  // namespace fabric::sweep
