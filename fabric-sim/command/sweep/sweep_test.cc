// The pure parts: which trials are made, how a run is judged, delta debugging, and sweep.json.
#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "command/launch/files.h"
#include "command/launch/status.h"
#include "command/sweep/points.h"
#include "command/sweep/reduce.h"
#include "command/sweep/results.h"
#include "shared/rules/language.h"

namespace fabric::sweep {
namespace {

using launch::Words;
using trace::Kind;

std::vector<Place> places_reached(std::uint64_t count, Areas areas = kUsualAreas) {
  std::vector<Place> places = possible_places({});
  for (Place& place : places) place.count = count;
  return chosen_places(places, areas);
}

Recording ended(supervisor::Exit exit, std::vector<trace::Entry> entries) {
  entries.insert(entries.begin(), {.kind = Kind::kStart, .node = 1, .name = "command"});
  return {.outcome = {.command = exit}, .entries = std::move(entries)};
}

trace::Entry leak(const char* kind, int count) {
  return {.kind = Kind::kLeak, .node = 1, .name = kind, .value = count};
}

TEST(Points, AreSpreadWithBothEndsFirst) {
  using Ordinals = std::vector<std::uint64_t>;
  EXPECT_EQ(spread(3, 8), (Ordinals{1, 3, 2}));
  EXPECT_EQ(spread(101, 5), (Ordinals{1, 101, 26, 51, 76}));
  EXPECT_EQ(spread(9, 1), Ordinals{1});
}

TEST(Points, MakeOnlyRulesOfTheLanguage) {
  for (const auto& trials :
       {systematic_trials(places_reached(2), 2, {}), random_trials(places_reached(9), 50, 1, {})}) {
    ASSERT_FALSE(trials.empty());
    for (const Words& trial : trials) {
      for (const std::string& rule : trial) EXPECT_NO_THROW(rules::parse_rule(rule)) << rule;
    }
  }
}

TEST(Points, LeaveAProvidersCallsAloneUnlessAsked) {
  const auto has_verbs = [](const std::vector<Place>& places) {
    return std::ranges::count(places, "fail call=ibv_reg_mr node=1", &Place::once) == 1;
  };
  EXPECT_FALSE(has_verbs(places_reached(1)));
  EXPECT_TRUE(has_verbs(places_reached(1, parse_areas("provider"))));
}

TEST(Shards, CoverEveryTrialOnce) {
  const std::vector<Place> places = places_reached(3);
  const auto check = [](auto make) {
    std::multiset<Words> parts;
    for (std::uint64_t i = 1; i <= 3; ++i) {
      for (const Words& trial : make(Shard{i, 3})) parts.insert(trial);
    }
    const std::vector<Words> whole = make(Shard{});
    EXPECT_EQ(parts, std::multiset<Words>(whole.begin(), whole.end()));
  };
  check([&](Shard shard) { return systematic_trials(places, 8, shard); });
  check([&](Shard shard) { return random_trials(places, 40, 7, shard); });
  EXPECT_NE(random_trials(places, 40, 7, {}), random_trials(places, 40, 8, {}));
}

TEST(Symptom, NamesTheLastTroubleThatTheProgramSaw) {
  const Recording recording =
      ended({139, SIGSEGV}, {{.kind = Kind::kCall, .node = 1, .name = "dat_lmr_create"},
                             {.kind = Kind::kCall, .node = 1, .name = "ibv_reg_mr"},
                             {.kind = Kind::kCall, .node = 2, .name = "dat_pz_create"}});
  EXPECT_EQ(ending_of(recording),
            (Symptom{Verdict::kCrash, "the command died of SIGSEGV", "dat_lmr_create failed"}));
}

TEST(Symptom, OfAKillByARuleIsNoCrash) {
  EXPECT_EQ(ending_of(ended({137, SIGKILL, true}, {})).verdict, Verdict::kHandled);
}

TEST(Symptom, IsALeakOnlyBeyondTheCleanRunAndNotIfARuleCausedIt) {
  const Leaks usual{{{1, "ibv_pd"}, 1}};
  EXPECT_EQ(diagnose(ended({1}, {leak("ibv_pd", 1)}), usual).verdict, Verdict::kHandled);
  EXPECT_EQ(diagnose(ended({1}, {leak("ibv_pd", 1), leak("ibv_mr", 1)}), usual).what,
            "node 1 never frees ibv_mr");
  const trace::Entry fault{.kind = Kind::kFault, .name = "fail", .op = "ibv_dereg_mr"};
  EXPECT_EQ(diagnose(ended({}, {fault, leak("ibv_mr", 1)}), usual).verdict, Verdict::kPassed);
}

TEST(Pins, AreEachTakenOnceFromTheRulesOfTheCommandLine) {
  Recording recording = ended({}, {{.kind = Kind::kFault, .rule = 1, .pin = "drop packet=2"},
                                   {.kind = Kind::kFault, .rule = 2, .pin = "reject"},
                                   {.kind = Kind::kFault, .rule = 1, .pin = "drop packet=2"},
                                   {.kind = Kind::kExit, .name = "command"}});
  recording.outcome.options.faults = {"drop rate=5%"};
  EXPECT_EQ(pinned_faults(recording), Words{"drop packet=2"});
  recording.entries.push_back({.kind = Kind::kTruncated, .name = "everything"});
  EXPECT_THROW(pinned_faults(recording), launch::Refusal);
}

TEST(Reduce, FindsAnyThreeThatAreNeededTogether) {
  Words items;
  for (char letter = 'a'; letter <= 'l'; ++letter) items.emplace_back(1, letter);
  for (std::size_t i = 0; i < 4; ++i) {
    for (std::size_t j = i + 1; j + 1 < items.size(); ++j) {
      const Words needed{items[i], items[j], items.back()};
      EXPECT_EQ(
          reduce(items, [&](const Words& some) { return std::ranges::includes(some, needed); }),
          needed);
    }
  }
}

TEST(SweepFile, OfVersion1IsReadAndWrittenAgain) {
  const std::string sample = launch::read_file(SAMPLE_SWEEP);
  const Sweep sweep = parse_sweep(to_json(parse_sweep(sample)));
  EXPECT_EQ(sweep.usual_leaks, (Leaks{{{1, "ibv_pd"}, 1}}));
  EXPECT_EQ(summary(sweep, "out"),
            "crash: the command died of SIGSEGV, after ibv_reg_mr failed\n"
            "  repeat:  fabric-sim run --fault 'fail call=ibv_reg_mr node=1 nth=1' --seed 1"
            " --time-scale 100 --timeout 2s -- ./client '<it'\\''s>'\n"
            "  look:    fabric-sim report out/trial-2\n"
            "  also by: fail call=ibv_reg_mr node=1\n\n"
            "1 finding in 4 trials: 1 handled, 2 crash, 1 not run\n");
  EXPECT_THROW(parse_sweep(launch::replace_all(sample, "\"version\": 1", "\"version\": 2")),
               launch::Refusal);
  EXPECT_THROW(parse_sweep(launch::replace_all(sample, "\"--\",", "")), launch::Refusal);
}

}  // namespace
}  // namespace fabric::sweep
