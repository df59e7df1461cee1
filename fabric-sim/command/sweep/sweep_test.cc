// The pure parts: which trials are made, how a run is judged, delta debugging, and sweep.json.
#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "command/launch/files.h"
#include "command/launch/status.h"
#include "command/launch/steering.h"
#include "command/sweep/pins.h"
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

TEST(Symptom, NamesTheRoleThatCrashedFirst) {
  Recording recording =
      ended({134, SIGABRT}, {{.kind = Kind::kExit, .name = "b", .value = 139},
                             {.kind = Kind::kExit, .name = "a", .value = 134},
                             {.kind = Kind::kExit, .name = "command", .value = 134}});
  recording.outcome.roles = {{.role = {"a", 2}, .exit = {{134, SIGABRT}}},
                             {.role = {"b", 3}, .exit = {{139, SIGSEGV}}}};
  EXPECT_EQ(ending_of(recording).what, "role b died of SIGSEGV");
}

TEST(Symptom, OfAKillByARuleIsNoCrash) {
  EXPECT_EQ(ending_of(ended({137, SIGKILL, true}, {})).verdict, Verdict::kHandled);
}

TEST(Symptom, IsALeakOnlyBeyondTheCleanRunAndNotIfARuleCausedIt) {
  const auto of = [](const Recording& recording) {
    return diagnose(recording, {{{{1, "ibv_pd"}, 1}}}, LeaksOf::kSucceeding);
  };
  EXPECT_EQ(of(ended({1}, {leak("ibv_pd", 1)})).verdict, Verdict::kHandled);
  EXPECT_EQ(of(ended({1}, {leak("ibv_pd", 1), leak("ibv_mr", 1)})).what,
            "node 1 never frees ibv_mr");
  const trace::Entry fault{.kind = Kind::kFault, .name = "fail", .op = "ibv_dereg_mr"};
  EXPECT_EQ(of(ended({}, {fault, leak("ibv_mr", 1)})).verdict, Verdict::kPassed);
}

TEST(Symptom, IsNoStuckServerIfTheLinkHidThatItsClientLeft) {
  Recording recording = ended({1}, {});
  recording.outcome.roles.push_back({{.name = "server", .node = 2}});
  recording.outcome.stacks.push_back({2, 7, 7, "server", "waiting", "ibv_get_cq_event"});
  Usual usual;
  const auto verdict = [&] { return diagnose(recording, usual, LeaksOf::kAll).verdict; };
  usual.idle.emplace();
  EXPECT_EQ(verdict(), Verdict::kStuck);
  recording.entries.push_back({.kind = Kind::kFault, .node = 1, .name = "partition"});
  EXPECT_EQ(verdict(), Verdict::kHandled);
  recording.entries.push_back({.kind = Kind::kCompletion, .node = 2, .status = "RETRY_EXC_ERR"});
  EXPECT_EQ(verdict(), Verdict::kStuck);
  learn_idle_places(recording, usual);
  EXPECT_EQ(verdict(), Verdict::kHandled);
}

TEST(Pins, AreEachTakenOnceButNotFromRulesThatTheRunAddsItself) {
  Recording recording = ended({}, {{.kind = Kind::kFault, .rule = 1, .pin = "drop packet=2"},
                                   {.kind = Kind::kFault, .rule = 2, .pin = "reject"},
                                   {.kind = Kind::kFault, .rule = 1, .pin = "drop packet=2"},
                                   {.kind = Kind::kExit, .name = "command"}});
  recording.outcome.options.faults = {"drop rate=5%"};
  recording.outcome.rules = {{"drop rate=5%", 9, 2}, {"reject", 1, 1, true}};
  EXPECT_EQ(pinned_faults(recording), Words{"drop packet=2"});

  recording.entries.push_back({.kind = Kind::kRule,
                               .time = std::chrono::seconds(2),
                               .name = "added",
                               .status = "outside",
                               .rule = 2});
  EXPECT_EQ(pinned_faults(recording), (Words{"drop packet=2", "reject; added 2s"}));
  recording.entries.push_back({.kind = Kind::kTruncated, .name = "everything"});
  EXPECT_EQ(pinned_faults(recording), Words{"drop rate=5%"});
}

TEST(Variables, AreRecordedOnlyIfTheySteerALibraryAndAreNoSecret) {
  for (const char* name :
       {"UCX_TLS", "UCX_IB_PKEY", "FI_PROVIDER", "OMPI_MCA_pml", "DAPL_ACK_RETRY"}) {
    EXPECT_TRUE(launch::is_recordable(name, "mlx5_0:1")) << name;
  }
  for (const char* name : {"HOME", "LD_PRELOAD", "FI_API_KEY", "NCCL_AUTH", "UCX_token", "UCX_A;B",
                           "OMPI_MCA_orte_precondition_transports", "OMPI_MCA_mca_base_env_list"}) {
    EXPECT_FALSE(launch::is_recordable(name, "1")) << name;
  }
  EXPECT_FALSE(launch::is_recordable("GLOO_STORE", "redis://me:hunter2@localhost"));
  EXPECT_FALSE(launch::is_recordable("HYDRA_LAUNCHER_EXTRA_ARGS", "--password hunter2"));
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
  EXPECT_EQ(sweep.usual.leaks, (Leaks{{{1, "ibv_pd"}, 1}}));
  EXPECT_EQ(summary(sweep, "out"),
            "crash: the command died of SIGSEGV, after ibv_reg_mr failed\n"
            "  repeat:  fabric-sim run --fault 'fail call=ibv_reg_mr node=1 nth=1' --seed 1"
            " --time-scale 100 --timeout 2s -- ./client '<it'\\''s>'\n"
            "  look:    fabric-sim report out/trial-2\n"
            "  also by: fail call=ibv_reg_mr node=1\n\n"
            "1 finding in 4 trials: 1 handled, 2 crash, 1 not run\n");
  EXPECT_THROW(parse_sweep(launch::replace_all(sample, "\"version\": 1", "\"version\": 3")),
               launch::Refusal);
  EXPECT_THROW(parse_sweep(launch::replace_all(sample, "\"--\",", "")), launch::Refusal);
}

TEST(SweepFile, OfVersion2GroupsByStack) {
  const Sweep sweep = parse_sweep(to_json(parse_sweep(launch::read_file(SAMPLE_SWEEP_2))));
  EXPECT_EQ(sweep.usual.misuses, std::set<std::string>{"never-drains at client.c:15"});
  EXPECT_EQ(sweep.usual.idle, std::set<std::string>{"server: polls"});
  EXPECT_EQ(summary(sweep, ""),
            "stuck: the server has lost its client, and waits in ibv_get_cq_event\n"
            "  at:      ibv_get_cq_event < main at server.c:9\n"
            "  repeat:  fabric-sim run --fault 'fail call=ibv_post_send node=1' --seed 1"
            " --timeout 2s --linger 2s --server ./server -- ./client\n"
            "  also by: fail-completion status=LOC_LEN_ERR node=2\n\n"
            "1 finding in 2 trials: 2 stuck\n");
}

}  // namespace
}  // namespace fabric::sweep
