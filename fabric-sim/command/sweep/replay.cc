#include "command/sweep/replay.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "command/launch/files.h"
#include "command/launch/status.h"
#include "command/sweep/diagnosis.h"
#include "command/sweep/gdb.h"
#include "command/sweep/pins.h"
#include "command/sweep/pool.h"
#include "shared/rules/spelling.h"
#include "shared/schedule/state.h"

namespace fabric::sweep {
namespace {

// Those of the pins that did not fire in the run.
launch::Words missed_pins(launch::Words pins, const Recording& run) {
  std::unordered_set<std::string_view> fired;
  for (const trace::Entry& entry : run.entries) {
    const std::vector<supervisor::RuleResult>& rules = run.outcome.rules;
    if (entry.kind != trace::Kind::kFault || entry.rule - 1 >= rules.size()) continue;
    const supervisor::RuleResult& rule = rules[entry.rule - 1];
    if (rule.fired != 0) fired.insert({entry.pin, rule.text});
  }
  std::erase_if(pins,
                [&](std::string_view pin) { return fired.contains(pin.substr(0, pin.find(';'))); });
  return pins;
}

// With what --check found, if the run ended without a worse finding.
std::string result_of(const Recording& recording) {
  const Symptom symptom = diagnose(recording, {}, LeaksOf::kSucceeding);
  return symptom.verdict == Verdict::kMisuse ? "--check found " + symptom.what
                                             : ending_of(recording).what;
}

// Only what was done from outside has to be pinned.
bool repeats_by_seed(const Recording& recording) {
  return recording.outcome.options.exact &&
         std::ranges::none_of(recording.entries, [](const trace::Entry& entry) {
           return entry.kind == trace::Kind::kRule && entry.status == "outside";
         });
}

void check_request(const ReplayRequest& request, const Recording& recorded) {
  if (request.debugged_node == 0 && !request.debugger_arguments.empty())
    throw launch::Refusal("what follows -- is for gdb, and needs --debug");
  if (request.debugged_node != 0 && !recorded.outcome.options.exact)
    throw launch::Refusal("--debug needs a run that was recorded with --exact");
}

// How the second run differs from the first; nothing if it does not.
launch::Words divergences(const Recording& recorded, const launch::Words& pins,
                          const Recording& again) {
  launch::Words differences;
  const supervisor::Schedule& schedule = again.outcome.schedule;
  if (schedule.digest != recorded.outcome.schedule.digest) {
    differences.push_back(!schedule.divergence.empty()
                              ? schedule.divergence
                              : fmt::format("its digest is {}, not {}", schedule.digest,
                                            recorded.outcome.schedule.digest));
  }
  const bool comparable =
      !repeats_by_seed(recorded) && !is_cut_short(recorded) && !is_cut_short(again);
  const launch::Words missed = comparable ? missed_pins(pins, again) : launch::Words{};
  if (!missed.empty()) differences.push_back(fmt::format("it never came to '{}'", missed.front()));
  if (missed.size() > 1) {
    differences.back() += fmt::format(", nor to {} later faults", missed.size() - 1);
  }

  const std::string then = result_of(recorded);
  const std::string now = result_of(again);
  if (then != now) differences.push_back(fmt::format("before, {}; now, {}", then, now));
  return differences;
}

}  // namespace

int replay(const ReplayRequest& request) {
  const std::string directory = results_directory(request.path);
  const Recording recorded = load_recording(directory);
  check_request(request, recorded);
  const launch::Words pins = pinned_faults(recorded);
  if (is_cut_short(recorded) && !repeats_by_seed(recorded)) {
    fmt::print(stderr,
               "fabric-sim: the trace reached its size limit, so the rules are run as they were "
               "given, with the same seed\n");
  }
  restore_variables(recorded.outcome);

  const Scratch scratch;
  const std::string out = request.out.empty() ? scratch.path() : request.out;
  launch::make_directories(out);
  launch::Options options = recorded.outcome.options;
  if (!repeats_by_seed(recorded)) options = with_pins(options, pins, out + "/pins.txt");
  if (options.exact) {
    // A copy, since --out may name the recording itself.
    options.followed_schedule = scratch.path() + "/followed";
    launch::copy_file(directory + '/' + schedule::kJournalFile, options.followed_schedule);
    options.debugged_node = request.debugged_node;
  }
  options.out = out;
  options.pcap = request.pcap;
  if (request.timeout) options.timeout = request.timeout;
  int faithful = 0;
  std::optional<int> diverged_status;
  int status = 0;
  for (int round = 0; round < request.times; ++round) {
    supervisor::Outcome outcome = options.debugged_node != 0
                                      ? run_under_gdb(options, request.debugger_arguments)
                                      : supervisor::run_to_end(options);
    status = outcome.status;
    outcome.options.out = request.out;
    if (!repeats_by_seed(recorded))
      outcome.options.faults.clear();  // `replay` is the short way to repeat it
    if (request.times == 1 || outcome.ending == supervisor::Ending::kError) {
      fmt::print(stderr, "{}", summary(outcome));
    }
    if (outcome.ending == supervisor::Ending::kError ||
        outcome.ending == supervisor::Ending::kInterrupted) {
      return status;
    }
    const launch::Words differences = divergences(recorded, pins, load_recording(options.out));
    for (const std::string& difference : differences) {
      fmt::print(stderr, "fabric-sim: the run diverged: {}\n", rules::printable(difference));
    }
    if (differences.empty()) ++faithful;
    if (!differences.empty() && !diverged_status) diverged_status = status;
  }
  fmt::print(stderr, "fabric-sim: {} of {} went as recorded, with {} fault{}: {}\n", faithful,
             request.times, pins.size(), pins.size() == 1 ? "" : "s",
             rules::printable(result_of(recorded)));
  return diverged_status.value_or(status);
}

}  // namespace fabric::sweep
