#include "command/sweep/sweep.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <cstdio>
#include <deque>
#include <set>

#include "base/error.h"
#include "command/launch/files.h"
#include "command/launch/status.h"
#include "command/supervisor/verify.h"
#include "command/sweep/baseline.h"
#include "command/sweep/progress_bar.h"
#include "command/sweep/results.h"
#include "shared/rules/spelling.h"

namespace fabric::sweep {
namespace {

using namespace std::chrono_literals;

constexpr Duration kCleanRunTimeout = 5min;
constexpr int kSecondChance = 3;  // times the timeout, before a new kind of hang is believed

// Trials that hang use no processor, so unless they are exact, more can run than there are
// processors. Kernel devices share their ports, and a guest is a machine to itself. What a verifier
// reads, trials would share.
int usual_jobs(const launch::Options& options) {
  if (!options.verify.empty() && !mentions(options.verify, {supervisor::kScratchVariable}))
    return 1;
  cpu_set_t usable;
  if (options.backend != "sim" || ::sched_getaffinity(0, sizeof usable, &usable) != 0) return 1;
  return std::min((options.exact ? 1 : 4) * CPU_COUNT(&usable), 32);
}

// Leaves out what may differ when a sweep is resumed: --jobs, --budget and --out.
std::string fingerprint(const SweepRequest& request) {
  launch::Words areas;
  for (std::size_t i = 0; i < kAreaNames.size(); ++i) {
    if (request.areas.value_or(kUsualAreas).has(static_cast<Area>(i)))
      areas.emplace_back(kAreaNames.at(i));
  }
  const launch::Options options = with_faults(request.options, request.options.faults);
  return rules::printable(fmt::format(
      "--points {} --each {} --random {} --shard {}/{} {}{}{}{}", launch::join(areas, ","),
      request.each, request.random, request.shard.index, request.shard.count,
      request.schedules != 0
          ? fmt::format("--schedules {}{} ", request.schedules, request.areas ? " with faults" : "")
          : "",
      request.no_check ? "--no-check " : "", request.all_leaks ? "--all-leaks " : "",
      launch::shell_join(launch::to_arguments(options))));
}

void check_request(const SweepRequest& request) {
  if (request.options.command.empty()) {
    throw launch::Refusal("name a command: fabric-sim sweep [OPTIONS] -- CMD...");
  }
  if (!request.options.pcap.empty()) {
    throw launch::Refusal("--pcap is for one run: add it to the command that repeats a finding");
  }
  if (!request.options.pins.empty()) {
    throw launch::Refusal("--pins is for one run: give a sweep its rules with --fault");
  }
  if (request.schedules != 0 && !request.options.preempt.empty()) {
    throw launch::Refusal("--preempt is one schedule, and --schedules asks for others");
  }
  if (request.resume && request.options.out.empty()) {
    throw launch::Refusal("--resume needs the --out of the sweep to go on with");
  }
  if (request.random != 0 && request.shard.count > 1 && !request.options.seed) {
    throw launch::Refusal("the shards of a random sweep need one --seed");
  }
}

Finished run_clean(Pool& pool, launch::Options options, std::vector<Place>& places) {
  const std::size_t given = options.faults.size();
  for (const Place& place : places) options.faults.push_back(probe_for(place));
  if (!options.timeout) options.timeout = kCleanRunTimeout;
  if (has_servers(options) && !options.linger) options.linger = Duration::zero();
  Finished clean = pool.run(options);
  if (const Symptom ending = ending_of(clean.recording); ending.verdict != Verdict::kPassed) {
    std::fputs(clean.output.c_str(), stderr);
    throw launch::Refusal("a sweep needs a command that passes when left alone, but " +
                          ending.text());
  }
  for (std::size_t i = 0; i < places.size(); ++i) {
    places[i].count = clean.recording.outcome.rules.at(given + i).matched;
  }
  return clean;
}

bool adds_faults(const SweepRequest& request) {
  return request.schedules == 0 || request.areas || request.random != 0;
}

// No two trials share a seed, in this shard or another. Every set of faults is tried once before
// any is tried again.
void add_schedules(const std::vector<launch::Words>& faults, const SweepRequest& request,
                   Sweep& plan) {
  if (faults.size() * request.schedules > kMostTrials) {
    throw launch::Refusal(fmt::format("{} schedules for each of {} faults are more than {} trials",
                                      request.schedules, faults.size(), kMostTrials));
  }
  const Shard& shard = request.shard;
  std::uint64_t seed = plan.options.seed.value_or(0) + shard.index - 1;
  const std::uint64_t own = adds_faults(request)
                                ? request.schedules
                                : (request.schedules + shard.count - shard.index) / shard.count;
  for (std::uint64_t round = 0; round < own; ++round) {
    for (const launch::Words& rules : faults) {
      plan.trials.push_back({.rules = rules, .schedule = seed});
      seed += shard.count;
    }
  }
}

Sweep plan_sweep(Pool& pool, const SweepRequest& request) {
  Sweep plan{fingerprint(request), with_faults(request.options, request.options.faults)};
  if (!plan.options.seed && request.random == 0) plan.options.seed = 1;
  plan.options.check = !request.no_check;
  if (plan.options.exact && plan.options.preempt.empty()) plan.options.preempt = "none";
  std::vector<Place> places;
  if (adds_faults(request)) places = possible_places(plan.options);
  const Finished clean = run_clean(pool, plan.options, places);
  places = chosen_places(std::move(places), request.areas.value_or(kUsualAreas));
  if (places.empty() && adds_faults(request)) {
    throw launch::Refusal(
        "the command reached no fault point of the kinds wanted, so there is "
        "nothing to sweep");
  }

  plan.options.seed = clean.recording.outcome.options.seed;
  if (!plan.options.timeout) {
    // A virtual wait is cheap, so there is time for a connection request to be given up.
    plan.options.timeout = std::chrono::ceil<std::chrono::seconds>(
        plan.options.exact ? 15s + 5 * clean.recording.outcome.elapsed : 1500ms + 5 * clean.length);
  }
  plan.usual = learn_usual(pool, clean.recording);
  if (!plan.usual.misuses.empty() && request.shard.index == 1) plan.trials.emplace_back();
  for (const Place& place : places) plan.points += place.count;
  std::vector<launch::Words> faults(1);
  if (request.random != 0) {
    faults = random_trials(places, request.random, plan.options.seed.value_or(0), request.shard);
  } else if (adds_faults(request)) {
    faults = systematic_trials(places, request.each, request.shard);
  }
  if (request.schedules != 0) {
    add_schedules(faults, request, plan);
  } else {
    for (launch::Words& rules : faults) plan.trials.push_back({std::move(rules)});
  }
  return plan;
}

// Nothing if there is none, so that a CI job can always say --resume.
std::optional<Sweep> earlier_sweep(const SweepRequest& request) {
  const auto saved = launch::try_read_file(request.options.out + '/' + kSweepFile);
  if (!saved) return std::nullopt;
  Sweep earlier = parse_sweep(*saved);
  if (earlier.request != fingerprint(request)) {
    throw launch::Refusal(fmt::format("--resume: {} holds another sweep, of: {}",
                                      request.options.out, earlier.request));
  }
  return earlier;
}

// Removes only what an earlier sweep's own file says that it kept.
void clear_earlier_trials(const std::string& out) {
  const auto saved = launch::try_read_file(out + '/' + kSweepFile);
  if (!saved) return;
  for (const Finding& finding : findings_of(parse_sweep(*saved))) {
    launch::remove_tree(kept_trial(out, finding.trials.front()));
  }
}

// A sanitizer exits with an ordinary status, so only its words tell a crash from a handled error.
Symptom judge(const Finished& finished, const Usual& usual, LeaksOf leaks) {
  constexpr std::string_view kSummary = "SUMMARY: ";
  for (const std::string& line : launch::split(finished.output, '\n')) {
    std::string report;
    if (line.starts_with(kSummary) && line.find("Sanitizer: ") != std::string::npos) {
      report = line.substr(kSummary.size());
    } else if (const std::size_t at = line.find(": runtime error: "); at != std::string::npos) {
      report = "undefined behaviour at " + line.substr(0, at);
    }
    if (!report.empty()) return {Verdict::kCrash, report, ending_of(finished.recording).after};
  }
  return diagnose(finished.recording, usual, leaks);
}

// Carries out the trials that have not been run.
class Sweeper {
 public:
  Sweeper(Pool& pool, Sweep& sweep, const SweepRequest& request)
      : pool_(pool),
        sweep_(sweep),
        out_(request.options.out),
        leaks_(request.all_leaks ? LeaksOf::kAll : LeaksOf::kSucceeding),
        jobs_(request.jobs != 0 ? request.jobs : usual_jobs(request.options)) {
    for (std::size_t i = 0; i < sweep.trials.size(); ++i) {
      if (sweep.trials[i].symptom.verdict == Verdict::kNotRun) queue_.push_back(i);
    }
    done_ = sweep.trials.size() - queue_.size();
    for (const Finding& finding : findings_of(sweep)) firsts_[finding.symptom] = finding.trials[0];
  }

  // Trials that are under way when the budget ends still finish, so each sitting gets somewhere.
  void work_until(Instant end) {
    ProgressBar progress(done_, sweep_.trials.size());
    for (fill(); pool_.running() != 0;) {
      if (const auto finished = pool_.wait(Clock::now() + 500ms)) take(*finished);
      if (Clock::now() < end) fill();
      if (Clock::now() > saved_ + 2s) save();
      progress.show(done_, firsts_.size());
    }
  }

  // By a rename, so that a sweep killed at any instant can be resumed.
  void save() {
    saved_ = Clock::now();
    if (out_.empty()) return;
    const std::string path = out_ + '/' + kSweepFile;
    launch::write_file(path + ".new", to_json(sweep_));
    checked(std::rename((path + ".new").c_str(), path.c_str()), "cannot save the sweep");
  }

 private:
  void fill() {
    for (; pool_.running() < jobs_ && !queue_.empty(); queue_.pop_front()) {
      pool_.start(queue_.front(), options_of(queue_.front()));
    }
  }

  // Servers that outlive CMD are looked at, but not yet waited for.
  launch::Options options_of(std::size_t trial) const {
    launch::Options options = sweep_.options_of(trial);
    if (sweep_.usual.idle && !options.linger) options.linger = Duration::zero();
    return options;
  }

  // A busy machine, or a program's own long timeout, must not pass for a hang.
  bool retries_hang(std::size_t trial, const Symptom& symptom) {
    if (sweep_.options.exact || firsts_.contains(symptom) || !retried_.insert(trial).second)
      return false;
    launch::Options patient = options_of(trial);
    patient.timeout = patient.timeout.value_or(kCleanRunTimeout) * kSecondChance;
    pool_.start(trial, patient);
    return true;
  }

  // Nor must a server that is about to move on pass for a stuck one. It gets a second first, since
  // one that goes back to waiting for a client takes up all the time that it is given.
  bool retries_stuck(std::size_t trial, Duration lingered) {
    launch::Options patient = options_of(trial);
    const Duration longest = sweep_.options.linger.value_or(patient.timeout.value_or(Duration{}));
    if (lingered >= longest) return false;
    patient.linger = lingered < 1s && longest > 5s && !patient.exact ? 1s : longest;
    pool_.start(trial, patient);
    return true;
  }

  bool reached(const Finished& finished) const {
    const auto& rules = finished.recording.outcome.rules;
    return std::any_of(rules.begin() + std::ssize(sweep_.options.faults), rules.end(),
                       [](const auto& rule) { return !rule.live && rule.fired != 0; });
  }

  void take(const Finished& finished) {
    const std::size_t index = finished.ticket;
    const Trial& trial = sweep_.trials[index];
    const bool faultless = trial.rules.empty() && !trial.schedule;
    Symptom symptom = judge(finished, faultless ? Usual{sweep_.usual.leaks} : sweep_.usual, leaks_);
    const Duration lingered = finished.recording.outcome.options.linger.value_or(Duration{});
    if (symptom.verdict == Verdict::kHang && retries_hang(index, symptom)) return;
    if (symptom.verdict == Verdict::kStuck && retries_stuck(index, lingered)) return;
    if (trial.schedule && trial.rules.empty()) {
      // It passes in another order, and has no added fault to excuse it.
      if (symptom.verdict == Verdict::kHandled) symptom.verdict = Verdict::kWrong;
    } else if (!is_finding(symptom.verdict) && !reached(finished)) {
      symptom = {Verdict::kNotReached};
    }
    sweep_.trials[index].symptom = symptom;
    sweep_.trials[index].milliseconds = finished.length / 1ms;
    ++done_;
    if (is_finding(symptom.verdict)) keep_if_first(finished, symptom);
  }

  // The first in the plan, not the first to end: that is the simplest, and the same in every sweep.
  void keep_if_first(const Finished& finished, const Symptom& symptom) {
    const auto [first, fresh] = firsts_.try_emplace(symptom, finished.ticket);
    if (first->second < finished.ticket) return;
    const std::size_t former = std::exchange(first->second, finished.ticket);
    if (out_.empty()) return;
    finished.keep(kept_trial(out_, finished.ticket));
    save();
    if (!fresh) launch::remove_tree(kept_trial(out_, former));
  }

  Pool& pool_;
  Sweep& sweep_;
  std::string out_;
  LeaksOf leaks_;
  std::size_t jobs_;
  std::deque<std::size_t> queue_;
  std::set<std::size_t> retried_;
  std::map<Symptom, std::size_t, ByBug> firsts_;
  std::size_t done_ = 0;
  Instant saved_;
};

void introduce(const Sweep& plan) {
  fmt::print(stderr, "fabric-sim: {}{} trials; seed {}, and a hang is {:.3g} s\n",
             plan.points != 0 ? fmt::format("{} fault points, ", plan.points) : "",
             plan.trials.size(), plan.options.seed.value_or(0),
             std::chrono::duration<double>(plan.options.timeout.value_or(Duration{})).count());
  launch::Words leaks;
  for (const auto& [key, count] : plan.usual.leaks) {
    leaks.push_back(fmt::format("{} {} on node {}", count, key.second, key.first));
  }
  if (leaks.empty()) return;
  fmt::print(stderr, "fabric-sim: the clean run never frees {}; only more than that is a leak\n",
             rules::printable(launch::join(leaks, ", ")));
}

int carry_out(Pool& pool, Sweep& plan, const SweepRequest& request, Instant began) {
  const std::string& out = request.options.out;
  Sweeper sweeper(pool, plan, request);
  int status = 0;
  try {
    sweeper.save();
    sweeper.work_until(request.budget ? began + *request.budget : rules::kNever);
  } catch (const Interrupted& interrupted) {
    status = launch::kSignalled + interrupted.signal;
  }
  sweeper.save();
  fmt::print("{}", summary(plan, out));
  std::fflush(stdout);
  if (plan.count(Verdict::kNotRun) != 0) {
    fmt::print(stderr, "fabric-sim: the sweep is not finished; {}\n",
               out.empty() ? "with --out, it could be resumed" : "add --resume to go on");
  }
  return status != 0 ? status : findings_of(plan).empty() ? 0 : kFound;
}

}  // namespace

int sweep(const SweepRequest& asked) {
  SweepRequest request = asked;
  request.options.exact |= request.schedules != 0;
  check_request(request);
  const Instant began = Clock::now();
  const std::string& out = request.options.out;
  if (!out.empty() && !request.list) launch::make_directories(out);

  Pool pool;
  const std::optional<Sweep> earlier = request.resume ? earlier_sweep(request) : std::nullopt;
  Sweep plan = earlier ? *earlier : plan_sweep(pool, request);
  introduce(plan);
  if (request.list) {
    for (const Trial& trial : plan.trials) fmt::print("{}\n", trial.name());
    return 0;
  }
  if (!earlier && !out.empty()) clear_earlier_trials(out);
  return carry_out(pool, plan, request, began);
}

}  // namespace fabric::sweep
