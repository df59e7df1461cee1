// The parts of the supervisor that need no process: the outcome's file, and its summary.
#include <gtest/gtest.h>

#include "command/launch/files.h"
#include "command/launch/status.h"
#include "command/launch/words.h"
#include "command/supervisor/outcome.h"

namespace fabric::supervisor {
namespace {

std::string sample() { return launch::read_file(SAMPLES "/sample-run.json"); }
std::string second_sample() { return launch::read_file(SAMPLES "/sample-run-2.json"); }

TEST(OutcomeFile, Version1IsRead) {
  const Outcome outcome = parse_outcome(sample());
  EXPECT_EQ(launch::to_command_line(outcome.options),
            "fabric-sim run --fault 'partition after=40' --fault 'drop nth=900' "
            "--seed 18446744073709551615 --time-scale 0.5 --expect BROKEN --timeout 90s "
            "--server 'rping -s' -- rping -c -a {server} 'it'\\''s'");
  EXPECT_EQ(outcome.ending, Ending::kFinished);
  EXPECT_EQ(outcome.command.value_or(Exit{}).status, 1);
  ASSERT_EQ(outcome.roles.size(), 1U);
  EXPECT_TRUE(outcome.roles[0].ready);
  EXPECT_FALSE(outcome.roles[0].exit);
  EXPECT_EQ(outcome.rules.at(0).fired, 56U);
}

TEST(OutcomeFile, Version2IsRead) {
  const Outcome outcome = parse_outcome(second_sample());
  ASSERT_EQ(outcome.roles.size(), 2U);
  EXPECT_EQ(outcome.roles[0].role.name, "server");
  EXPECT_EQ(format_role(outcome.roles[1].role), "east node=3 restart=100ms -- rping -s -P");
  EXPECT_EQ(outcome.roles[1].restarts, 1);
  EXPECT_EQ(outcome.roles[1].exit.value_or(Exit{}).status, 4);
}

TEST(OutcomeFile, IsWrittenAsItWasRead) {
  EXPECT_EQ(to_json(parse_outcome(second_sample())), second_sample());
  EXPECT_EQ(summary(parse_outcome(to_json(parse_outcome(sample())))),
            summary(parse_outcome(sample())));
}

TEST(OutcomeFile, AnotherVersionOrADamagedFileIsRefused) {
  const std::string newer = launch::replace_all(sample(), "\"version\": 1", "\"version\": 3");
  for (const std::string& text : {newer, sample().substr(0, 100), std::string("[]")}) {
    EXPECT_THROW(parse_outcome(text), launch::Refusal) << text;
  }
}

TEST(Shortfalls, NameTheRuleThatNeverFiredUnlessItCameLive) {
  Outcome outcome = parse_outcome(sample());
  EXPECT_EQ(shortfalls(outcome),
            launch::Words{"'drop nth=900' never fired, though it matched 48 times"});
  outcome.rules.at(1).live = true;
  EXPECT_EQ(shortfalls(outcome), launch::Words{});
}

TEST(Shortfalls, AServerHasCrashedOnlyIfASignalEndedItThatNoRuleSent) {
  EXPECT_EQ(shortfalls({.roles = {{.exit = Exit{139, 11}}}}).size(), 1U);
  EXPECT_EQ(shortfalls({.roles = {{.exit = Exit{137, 9, true}}}}).size(), 0U);
  EXPECT_EQ(shortfalls({.roles = {{.exit = Exit{1}}}}).size(), 0U);
}

TEST(Summary, StaysShortHoweverManyRulesFired) {
  const Outcome outcome{.rules = std::vector<RuleResult>(5000, {"drop", 1, 1})};
  EXPECT_LT(launch::split(summary(outcome), '\n').size(), 20U);
}

TEST(Summary, ARemarkCannotDriveTheTerminal) {
  EXPECT_EQ(summary({.remarks = {"\033[2J"}}).find('\033'), std::string::npos);
}

}  // namespace
}  // namespace fabric::supervisor
