#include <algorithm>
#include <thread>

#include "shared/board/fixture.h"
#include "shared/trace/reader.h"

namespace fabric::board {
namespace {

using namespace std::chrono_literals;
using rules::Point;
using rules::Site;

Site resent(Site site) {
  site.attempt = 2;
  site.uncounted = true;
  return site;
}

std::vector<std::string> pins(const EmptyRun& run) {
  std::vector<std::string> texts;
  for (const trace::Entry& entry : trace::read_all(run->trace_path())) {
    if (entry.kind == trace::Kind::kFault) texts.push_back(entry.pin);
  }
  return texts;
}

TEST(Decide, SchedulesCountMatches) {
  const std::pair<const char*, Numbers> cases[] = {
      {"drop", {1, 2, 3, 4, 5, 6, 7, 8}},
      {"drop nth=3", {3}},
      {"drop nth=2..4", {2, 3, 4}},
      {"drop after=6", {7, 8}},
      {"drop every=3", {3, 6}},
      {"drop count=2", {1, 2}},
      {"drop after=1 every=2 count=2", {3, 5}},
      {"drop packet=4.. nth=2", {5}},
      {"drop message=2..3 attempt=1 conn=1 from=1 to=2 op=send", {2, 3}},
      {"drop node=2 count=1", {1}},
      {"drop node=3", {}},
      {"drop from=2", {}},
      {"drop conn=257", {}},
      {"drop op=write", {}},
      {"drop side=passive", {}},
      {"drop-cm", {}},
  };
  for (const auto& [rule, numbers] : cases) EXPECT_EQ(EmptyRun({rule}).taken(8), numbers) << rule;
}

TEST(Decide, EveryRuleCountsWhetherOrNotAnotherFires) {
  const EmptyRun run({"drop nth=1", "delay by=1ms nth=1..2"});
  const Firings both = run->decide(packet(1));
  ASSERT_EQ(both.end() - both.begin(), 2);
  EXPECT_EQ(both.find(rules::Action::kDelay)->rule->by, 1ms);
  EXPECT_EQ(run->decide(packet(2)).begin()->id, 2U);
  EXPECT_EQ(run.slot(1).matched, 2U);
  EXPECT_EQ(run.slot(1).fired, 1U);
}

TEST(Decide, ARateIsMet) {
  const auto drops = EmptyRun({"drop rate=5%"}).taken(20'000).size();
  EXPECT_NEAR(static_cast<double>(drops), 1000, 120);  // four standard deviations
}

// Users keep seeds, so this must hold in every build and version.
TEST(Decide, ASeedAlwaysMakesTheSameDecisions) {
  EXPECT_EQ(EmptyRun({"drop rate=5%"}, 42).taken(100), (Numbers{12, 61, 62, 88}));
  EXPECT_NE(EmptyRun({"drop rate=5%"}, 43).taken(100), EmptyRun({"drop rate=5%"}, 42).taken(100));
}

TEST(Decide, OtherTrafficDoesNotChangeADecision) {
  const EmptyRun quiet({"hold-completion rate=30%"});
  const EmptyRun busy({"hold-completion rate=30%"});
  for (int i = 0; i < 200; ++i) {
    busy.fires(completion(2));
    ASSERT_EQ(busy.fires(completion(1)), quiet.fires(completion(1)));
  }
  EXPECT_GT(quiet.slot(1).fired, 0U);
}

TEST(Decide, ThousandsOfPinsRepeatARunUnderAnotherSeed) {
  const EmptyRun first({"drop rate=30%"});
  const Numbers drops = first.taken(8000);
  const EmptyRun replay({}, 2);
  for (const std::string& pin : pins(first)) replay.add(pin);
  EXPECT_GT(replay->board().rules().size(), 2000U);
  EXPECT_EQ(replay.taken(8000), drops);
}

TEST(Decide, PinsOffTheLinkCountWithinOneNodeAndCall) {
  const EmptyRun run({"fail call=ibv_* errno=EIO every=3"});
  const auto reg = rules::call_named("ibv_reg_mr");
  run.fires({.point = Point::kCall, .node = 2, .call = reg});
  run.fires({.point = Point::kCall, .node = 1, .call = rules::call_named("ibv_alloc_pd")});
  run.fires({.point = Point::kCall, .node = 2, .conn = 5, .call = reg});
  EXPECT_EQ(pins(run), std::vector<std::string>{"fail call=ibv_reg_mr errno=EIO node=2 nth=2"});
}

TEST(Decide, EveryActionsPinIsARuleThatSelectsItsSite) {
  for (const rules::ActionInfo& action : rules::actions()) {
    rules::Rule rule = rules::parse_rule(action.example);
    if (!action.optional.has(rules::Key::kCount)) continue;
    rule.given.add(rules::Key::kCount);
    rule.when.count = 1;
    const Site site{action.point,
                    1,
                    1,
                    1,
                    4,
                    rules::Side::kPassive,
                    rules::Op::kWrite,
                    5,
                    6,
                    1,
                    rules::CmMessage::kRep,
                    static_cast<rules::Call>(rule.where.call.first),
                    rules::Stream::kDto};
    const rules::Rule pin = pinned(rule, site, numbered(site) ? 0 : 9);
    EXPECT_EQ(rules::parse_rule(format_rule(pin)), pin) << format_rule(pin);
    EXPECT_TRUE(selects(pin.where, site)) << format_rule(pin);
  }
}

TEST(Decide, AnUncountedSiteMeetsOnlyRulesThatStandOpen) {
  for (const char* rule : {"drop nth=1", "drop count=5", "drop rate=99.9%", "drop after=1"}) {
    const EmptyRun run({rule});
    EXPECT_FALSE(run.fires(resent(packet(1)))) << rule;
    EXPECT_EQ(run.slot(1).matched, 0U);
  }
  EXPECT_TRUE(EmptyRun({"drop packet=1 attempt=1..2"}).fires(resent(packet(1))));
  const EmptyRun passed({"drop after=1"});
  passed.taken(2);
  EXPECT_TRUE(passed.fires(resent(packet(1))));
}

TEST(Decide, AcksAreCountedOnlyWhenAskedFor) {
  Site ack = packet(1, 2, 1);
  ack.op = rules::Op::kAck;
  EXPECT_FALSE(EmptyRun({"drop nth=1"}).fires(ack));
  EXPECT_TRUE(EmptyRun({"drop nth=1 op=ack"}).fires(ack));
  EXPECT_TRUE(EmptyRun({"drop rate=99.9999%"}).fires(ack));
}

TEST(Decide, AnOpenPartitionCutsBothWaysAndConnectionMessages) {
  const EmptyRun run({"partition from=1 to=2 after=2"});
  const Site message{.point = Point::kCmMessage, .node = 2, .from = 2, .to = 1, .attempt = 1};
  EXPECT_TRUE(run->listens(Point::kCmMessage));
  EXPECT_FALSE(run.fires(message));
  EXPECT_FALSE(run.fires(packet(1, 2, 1)));
  EXPECT_EQ(run.taken(3), Numbers{3});
  EXPECT_TRUE(run.fires(message));
  EXPECT_TRUE(run.fires(packet(2, 2, 1)));
  EXPECT_FALSE(run.fires(packet(1, 1, 3)));
}

TEST(Decide, ListsSplitTheNodesIntoGroups) {
  const EmptyRun run({"partition from=1,3 to=2"});
  for (const std::uint32_t node : {1, 3}) {
    EXPECT_TRUE(run.fires(packet(1, node, 2)));
    EXPECT_TRUE(run.fires(packet(1, 2, node)));
    EXPECT_FALSE(run.fires(packet(1, node, 4 - node)));
  }
  EXPECT_EQ(EmptyRun({"drop packet=2,4..5,300"}).taken(600), (Numbers{2, 4, 5, 300}));
  EXPECT_EQ(EmptyRun({"drop nth=1,3"}).taken(4), (Numbers{1, 3}));
  EXPECT_THROW(run.add("drop node=1,4"), std::invalid_argument);
}

TEST(Decide, ADeviceIsThatOfTheEndWhichTheRuleNames) {
  Site site = packet(1, 1, 2);
  site.device = rules::device_at(0);
  site.to_device = rules::device_at(1);
  for (const auto& [rule, fires] : {std::pair{"drop device=rxe0", true},
                                    {"drop device=rxe1", true},
                                    {"drop node=2 device=rxe1", true},
                                    {"drop node=2 device=rxe0", false},
                                    {"drop from=1 device=rxe0", true},
                                    {"drop from=1 device=rxe1", false},
                                    {"drop to=2 device=rxe0", false},
                                    {"partition from=2 device=rxe1", true},
                                    {"partition from=2 device=rxe0", false}}) {
    EXPECT_EQ(EmptyRun({rule}).fires(site), fires) << rule;
  }
  EXPECT_THROW(EmptyRun({"drop device=rxe2"}), std::invalid_argument);
}

TEST(Decide, TimesCountFromTheStartOfTheCommand) {
  const EmptyRun run({"drop at=1h for=1h"});
  EXPECT_FALSE(run.fires(packet(1)));
  for (const auto& [ago, open] : {std::pair{30min, false}, {90min, true}, {150min, false}}) {
    run->board().start_command(Clock::now() - ago);
    EXPECT_EQ(run.fires(packet(1)), open);
  }
  EXPECT_TRUE(EmptyRun({"drop for=1ns"}).fires(packet(1))) << "open while the server starts";
}

TEST(Decide, ALengthCountsFromTheFirstFiringIfAMatchSetsItOff) {
  const EmptyRun run({"partition after=1 for=1h"});
  run->board().start_command(Clock::now() - 5h);
  EXPECT_EQ(run.taken(3), (Numbers{2, 3}));
  run.slot(1).first_fired = Clock::now() - 2h;
  EXPECT_FALSE(run.fires(packet(4)));
}

TEST(Decide, ACountHoldsAcrossThreads) {
  const EmptyRun run({"drop count=100"});
  std::thread other([&] { run.taken(2000); });
  run.taken(2000);
  other.join();
  EXPECT_EQ(run.slot(1).matched, 4000U);
  EXPECT_EQ(run.slot(1).fired, 100U);
}

TEST(Decide, RulesThatCannotMatchAreNeverLookedAt) {
  const EmptyRun run({"drop conn=9", "drop from=3", "drop node=3", "drop op=atomic",
                      "drop packet=200", "drop attempt=3", "drop-cm", "hold-completion"});
  EXPECT_EQ(run->board().rules().lanes(packet(1)), 0U);
}

}  // namespace
}  // namespace fabric::board
