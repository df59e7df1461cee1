// The short way past the rules must change no verdict.
#include "device/engine/watch.h"

#include <gtest/gtest.h>

#include "device/transport/test_bench.h"
#include "shared/board/fixture.h"

namespace fabric::engine {
namespace {

using wire::Opcode;

class Watching : public testing::Test {
 protected:
  Watching() { watch.set_connection({.number = 1}); }

  // "passed" if no rule was asked.
  std::string offer(Opcode opcode, std::uint32_t psn) {
    const wire::Header header{.opcode = opcode, .psn = wire::Psn(psn)};
    if (watch.lets_pass(route, header)) return "passed";
    return watch.judge(route, {header, wire::Pieces()}).lost ? "lost" : "sent";
  }

  board::EmptyRun run;
  transport::Bench bench;
  link::Envelope route{.from = {1}, .to = {2}};
  Watch watch{*run, bench.a.qp};
};

TEST_F(Watching, AsksOnlyAboutWhatARuleCouldSelect) {
  run.add("drop conn=2");
  run.add("drop op=write packet=4");
  offer(Opcode::kSendOnly, 0);
  EXPECT_EQ(offer(Opcode::kSendOnly, 1), "passed");
  EXPECT_EQ(offer(Opcode::kWriteOnly, 2), "sent");
  EXPECT_EQ(offer(Opcode::kWriteOnly, 3), "lost");
}

TEST_F(Watching, SeesANewRuleAndANewConnection) {
  run.add("drop conn=2");
  offer(Opcode::kSendOnly, 0);
  EXPECT_EQ(offer(Opcode::kSendOnly, 1), "passed");
  const board::RuleId added = run.add("drop op=send");
  EXPECT_EQ(offer(Opcode::kSendOnly, 2), "lost");
  run->remove_rule(added);
  EXPECT_EQ(offer(Opcode::kWriteOnly, 2), "passed");
  watch.set_connection({.number = 2});
  EXPECT_EQ(offer(Opcode::kWriteOnly, 0), "lost");
  EXPECT_EQ(offer(Opcode::kWriteOnly, 0), "lost");
}

TEST_F(Watching, CountsAgainOnceAnUnselectedLossIsMadeGood) {
  run.add("drop op=write nth=1");
  offer(Opcode::kSendOnly, 0);
  run->board().node(2).ports_down = rules::Set{rules::device_at(0)};
  EXPECT_EQ(offer(Opcode::kSendOnly, 1), "lost");
  run->board().node(2).ports_down = rules::Set<rules::Device>{};
  EXPECT_EQ(offer(Opcode::kWriteOnly, 2), "sent");  // In flight behind the loss, so not counted.
  EXPECT_EQ(offer(Opcode::kSendOnly, 1), "passed");
  EXPECT_EQ(offer(Opcode::kWriteOnly, 2), "lost");
}

}  // namespace
}  // namespace fabric::engine
