// A random walk of the DAT API, by several threads on one IA and under faults, against a model.
//
//   fabric-sim run --time-scale 100 -- dat_walk                  RapidCheck's walks
//   fabric-sim run --time-scale 100 --exact -- dat_walk short    shorter, each in a new schedule
//   fabric-sim run --time-scale 100 -- dat_walk SEED THREADS STEPS RULE...   one walk, many times
//
// RC_PARAMS="max_success=5000 seed=1" makes more walks, and the same each time. Without --exact,
// that repeats the plans but not how their threads interleave, which is why the last tries many
// times.
#include <rapidcheck.h>

#include <iostream>
#include <list>
#include <map>
#include <set>
#include <sstream>
#include <thread>

#include "harness/fault.h"
#include "harness/isolation.h"
#include "harness/settings.h"
#include "harness/tags.h"
#include "walk/walker.h"

namespace conformance::walk {
namespace {

constexpr int kRepeats = 200;
// A walk that hangs takes half a minute to fail, so shrinking must be cut short.
constexpr std::chrono::seconds kShrinkingTime{20};

void take_walk(const Plan& plan) {
  World world(plan);
  {
    std::list<Fault> faults;
    for (const std::string& rule : plan.rules) faults.emplace_back(rule, Fault::kMayNotFire);
    std::vector<std::jthread> threads;
    threads.reserve(plan.threads);
    for (int n = 0; n < plan.threads; ++n) {
      threads.emplace_back([&, n] { Walker(world, n, plan.seed).walk(plan.steps); });
    }
    threads.clear();
    auto rule = plan.rules.begin();
    for (const Fault& fault : faults) {
      if (fault.fired() > 0) observe("fired", rule->substr(0, rule->find(' ')));
      ++rule;
    }
  }
  world.end();
}

// Runs each walk in a process of its own, since a failed check ends the process.
class Walks {
 public:
  explicit Walks(std::string program) : program_(std::move(program)) {
    add_test(kOurChoice, "Walk", "Once", [this] { take_walk(plan_); });
  }

  bool passes(const Plan& plan) {
    plan_ = plan;
    const Outcome outcome = run_isolated("Walk.Once");
    if (outcome.verdict != Verdict::kPassed) {
      std::ostringstream text;
      text << "A walk " << name_of(outcome.verdict) << ":\n"
           << outcome.output << "To repeat it:\n  fabric-sim run --time-scale 100 -- " << program_
           << ' ' << plan << '\n';
      failure_ = text.str();
      return false;
    }
    ++passed_;
    std::set<std::string> seen;
    std::istringstream records(outcome.observations);
    for (std::string mark, group, value, how; records >> mark >> group >> value >> how;) {
      if (group.starts_with("dat_")) continue;  // a call's return, which is also listed by itself
      seen.insert(group.starts_with("DAT_") ? value : group.append(" ").append(value));
    }
    for (const std::string& each : seen) ++walks_with_[each];
    return true;
  }

  // The last failure; or else what the walks came across, since a walk that gets nowhere passes
  // too.
  int report() const {
    if (!failure_.empty()) return std::cout << failure_, 1;
    for (const auto& [what, walks] : walks_with_) std::cout << walks << '\t' << what << '\n';
    std::cout << passed_ << " walks passed\n";
    return 0;
  }

 private:
  std::string program_;
  Plan plan_;
  std::string failure_;
  int passed_ = 0;
  std::map<std::string, int> walks_with_;
};

// A short one spends most of its steps on connecting and closing, where the races are.
Plan any_plan(bool is_short) {
  const auto from = [](int least, int most) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
  };
  Plan plan{
      .seed = *rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0U, 1U << 29))),
      .threads = from(2, is_short ? 3 : 4),
      .steps = is_short ? from(4, 16) : from(100, 500)};
  for (int rules = from(is_short ? 1 : 0, 3); rules > 0; --rules) {
    const Hazard& hazard = hazards()[from(0, static_cast<int>(hazards().size()) - 1)];
    plan.rules.push_back(hazard.rule(from(1, hazard.strongest)));
  }
  return plan;
}

bool explore(Walks& walks, bool is_short) {
  auto stop_at = std::chrono::steady_clock::time_point::max();
  return rc::check("the provider keeps to the model", [&] {
    const Plan plan = *rc::gen::exec([&] { return any_plan(is_short); });
    if (std::chrono::steady_clock::now() > stop_at || walks.passes(plan)) return true;
    stop_at = std::min(stop_at, std::chrono::steady_clock::now() + kShrinkingTime);
    return false;
  });
}

void tune_the_provider() {
  setenv("DAPL_ACK_TIMER", "14", 1);  // once scaled, a partition of 5 ms breaks a connection
  setenv("DAPL_RNR_TIMER", "26", 1);  // and a send that finds no receive pauses for 1 ms
  setenv("DAPL_RNR_RETRY", "7", 1);
  // Giving up would hide a flush that never comes.
  setenv("DAPL_DISCONNECT_TIMEOUT_MS", "600000", 1);
}

}  // namespace
}  // namespace conformance::walk

int main(int argc, char** argv) try {
  using namespace conformance::walk;
  if (fabric_sim_node() < 0) throw std::runtime_error(fabric_sim_error());
  testing::InitGoogleTest();
  conformance::end_at_first_failure();
  tune_the_provider();
  Walks walks(argv[0]);
  if (const bool is_short = argc == 2 && std::string_view(argv[1]) == "short";
      argc == 1 || is_short) {
    const bool held = explore(walks, is_short);
    return walks.report() | !held;
  }
  const Plan plan = Plan::parse(std::vector<std::string>(argv + 1, argv + argc));
  for (int n = 0; n < kRepeats && walks.passes(plan); ++n) continue;
  return walks.report();
} catch (const std::exception& error) {
  std::cerr << argv[0] << ": " << error.what() << '\n';
  return 2;
}
