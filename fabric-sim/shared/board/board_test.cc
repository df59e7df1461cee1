#include <sys/wait.h>

#include <thread>

#include "shared/board/fixture.h"
#include "shared/board/timed_rules.h"

namespace fabric::board {
namespace {

using namespace std::chrono_literals;

// Such as "+1 -1 +2".
std::string edges(TimedRules& timed, Instant now) {
  std::string text;
  for (const Due& due : timed.take(now)) {
    text.append(text.empty() ? "" : " ").append(due.edge == Due::Edge::kBegins ? "+" : "-");
    text += std::to_string(due.firing.id);
  }
  return text;
}

TEST(Board, AnotherProcessSharesRulesAndWakesWaiters) {
  const EmptyRun run;
  const std::uint32_t seen = run->board().generation();
  const pid_t child = ::fork();
  if (child == 0)
    ::_exit(static_cast<int>(
        Run::open(run->directory(), 2)->add_rule(rules::parse_rule("drop nth=2"))));
  while (run->board().generation() == seen) run->board().wait_for_change(seen);
  EXPECT_EQ(run.taken(3), Numbers{2});
  int status = 0;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 1);
}

TEST(Board, RefusesWhatIsNotThere) {
  const EmptyRun run;
  EXPECT_THROW(Run::open(run->directory(), 4), std::runtime_error);
  EXPECT_THROW(Run::open(ScratchDirectory().path()), std::runtime_error);
  EXPECT_THROW(run.add("kill node=4"), std::invalid_argument);
  EXPECT_FALSE(run->remove_rule(0));
  EXPECT_FALSE(run->release_rule(kMaxRules + 1));
  ASSERT_EQ(::truncate((run->directory() + "/board").c_str(), 100), 0);
  EXPECT_THROW(Run::open(run->directory()), std::runtime_error);
}

TEST(Board, RefusesRulesPastItsLimit) {
  const EmptyRun run;
  const rules::Rule rule =
      rules::parse_rule("drop from=1 to=1 node=1 conn=1 message=1 packet=1 attempt=1");
  for (RuleId id = 1; id <= kMaxRules; ++id) ASSERT_EQ(run->board().rules().add(rule, {}), id);
  EXPECT_THROW(run.add("drop"), std::length_error);
}

TEST(Board, ARemovedRuleCostsNothingAndKeepsItsCounts) {
  const EmptyRun run({"drop"});
  run.taken(2);
  EXPECT_TRUE(run->remove_rule(1));
  EXPECT_FALSE(run->remove_rule(1));
  EXPECT_FALSE(run->listens(rules::Point::kPacket));
  EXPECT_FALSE(run.fires(packet(3)));
  EXPECT_EQ(run.slot(1).fired, 2U);
}

TEST(Board, AReleaseFreesOnlyWhatIsAlreadyHeld) {
  const EmptyRun run({"hold-completion"});
  const Firing first = *run->decide(completion()).begin();
  EXPECT_EQ(run->holds_until(first), rules::kNever);
  run->release_rule(1);
  const Firing second = *run->decide(completion()).begin();
  EXPECT_LT(run->holds_until(first), Clock::now());
  EXPECT_EQ(run->holds_until(second), rules::kNever);
  run->remove_rule(1);
  EXPECT_LT(run->holds_until(second), Clock::now());
}

TEST(Board, LiveControlWaitsForTheLink) {
  const EmptyRun run;
  EXPECT_FALSE(run->board().await_applied(Board::kNetem, Clock::now() + 1ms));
  const std::uint32_t seen = run->board().generation();
  std::thread keeper([&] {
    while (run->board().generation() == seen) run->board().wait_for_change(seen);
    run->board().mark_applied(Board::kNetem, run->board().generation());
  });
  EXPECT_TRUE(run->board().await_applied(Board::kNetem, Clock::now() + 60s));
  keeper.join();
}

TEST(TimedRules, GivesEachEdgeOnceInOrderOfTime) {
  const EmptyRun run({"kill node=2 at=5h", "pause node=2 at=1h for=2h", "port-down", "drop"});
  TimedRules timed(*run, rules::actions_of(rules::Performer::kSupervisor));
  const Instant start = Clock::now();
  EXPECT_EQ(edges(timed, start + 9h), "") << "the command has not started";
  run->board().start_command(start);
  run->release_rule(2);
  EXPECT_EQ(edges(timed, start), "");
  EXPECT_EQ(timed.next(), start + 1h);
  EXPECT_EQ(edges(timed, start + 6h), "+2 -2 +1");
  EXPECT_EQ(edges(timed, start + 7h), "");
  EXPECT_EQ(timed.next(), rules::kNever);
}

TEST(TimedRules, ACompletionInOneProcessSetsOffAllOfItsNode) {
  const EmptyRun run({"port-down node=1 after=1"});
  const auto one = Run::open(run->directory(), 1);
  const auto two = Run::open(run->directory(), 2);
  TimedRules here(*one, {rules::Action::kPortDown});
  TimedRules there(*two, {rules::Action::kPortDown});
  EXPECT_FALSE(run.fires(completion()));
  EXPECT_EQ(edges(here, Clock::now()), "");
  EXPECT_TRUE(run.fires(completion()));
  EXPECT_FALSE(run.fires(completion()));
  EXPECT_EQ(edges(here, Clock::now()), "+1");
  EXPECT_EQ(edges(there, Clock::now()), "");

  run->release_rule(1);
  EXPECT_EQ(edges(here, Clock::now()), "-1");
  TimedRules latecomer(*one, {rules::Action::kPortDown});
  EXPECT_EQ(edges(latecomer, Clock::now()), "");
}

TEST(TimedRules, ARuleRemovedBeforeItsTimeNeverHappens) {
  const EmptyRun run({"kill node=2 at=1h"});
  TimedRules timed(*run, {rules::Action::kKill});
  run->board().start_command(Clock::now());
  EXPECT_EQ(edges(timed, Clock::now()), "");
  run->remove_rule(1);
  EXPECT_EQ(edges(timed, Clock::now() + 2h), "");
}

TEST(Connections, AreNumberedAsTheyAreOpened) {
  const EmptyRun run;
  Connections& table = run->board().connections();
  EXPECT_EQ(table.open({2, 17}).number, 1U);
  EXPECT_EQ(table.open({1, 17}).number, 2U);
  EXPECT_EQ(table.open({2, 17}).number, 1U);
  EXPECT_EQ(table.join({3, 5}, {1, 17}).number, 2U);
  EXPECT_EQ(table.join({1, 18}, {2, 17}).side, rules::Side::kPassive);
  const Connection active = table.join({2, 17}, {1, 18});
  EXPECT_EQ(active.number, 1U);
  EXPECT_EQ(active.side, rules::Side::kActive);
  EXPECT_EQ(active.peer_node, 1U);
  EXPECT_EQ(table.count(), 2U);
}

TEST(Connections, AReusedQpNumberIsANewConnection) {
  const EmptyRun run;
  Connections& table = run->board().connections();
  table.join({1, 17}, {2, 17});
  table.join({2, 17}, {1, 17});
  table.forget({1, 17});
  EXPECT_EQ(table.find({1, 17}).number, 0U);
  EXPECT_EQ(table.join({1, 17}, {2, 18}).number, 2U);
  EXPECT_EQ(table.join({2, 18}, {1, 17}).number, 2U);
  EXPECT_EQ(table.find({2, 17}).number, 1U);
}

TEST(Connections, EndsThatJoinAtOnceAgreeAndLeaveNoGap) {
  constexpr std::uint32_t kPairs = 20'000;
  const EmptyRun run;
  Connections& table = run->board().connections();
  const auto join_all = [&](std::uint32_t here, std::uint32_t there) {
    for (std::uint32_t qp = 1; qp <= kPairs; ++qp) table.join({here, qp}, {there, qp});
  };
  std::thread other(join_all, 2, 1);
  join_all(1, 2);
  other.join();
  for (std::uint32_t qp = 1; qp <= kPairs; ++qp) {
    ASSERT_EQ(table.find({1, qp}).number, qp);
    ASSERT_EQ(table.find({2, qp}).number, qp);
    ASSERT_NE(table.find({1, qp}).side, table.find({2, qp}).side);
  }
}

}  // namespace
}  // namespace fabric::board
