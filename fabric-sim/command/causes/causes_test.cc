// The join, on traces that a run could not be relied on to give. tests/sim/causes.bats has real
// ones.
#include <gtest/gtest.h>

#include "command/causes/dat_terms.h"
#include "command/causes/joiner.h"
#include "command/launch/files.h"
#include "command/launch/words.h"
#include "shared/trace/clue.h"

namespace fabric::causes {
namespace {

using trace::Entry;
using trace::Kind;

class Joining : public testing::Test {
 protected:
  void see(Entry entry) {
    entry.time = Duration(++ticks_);
    entry.pid = entry.node;
    joiner_.observe(entry);
  }
  void completes(std::uint32_t node, const std::string& status, std::uint32_t conn = 1) {
    see({.kind = Kind::kCompletion,
         .node = node,
         .name = "verbs",
         .status = status,
         .conn = conn,
         .to = 3 - node,
         .object = 7});
  }
  void fires(std::uint32_t id, const std::string& rule, std::uint32_t node = 1) {
    see({.kind = Kind::kRule, .name = "added", .rule = id, .detail = rule});
    see({.kind = Kind::kFault, .node = node, .conn = 1, .rule = id});
  }
  void is_refused(const std::string& call, const std::string& why, std::uint32_t thread = 1) {
    see({.kind = Kind::kClue,
         .node = 1,
         .name = "call",
         .status = "EINVAL",
         .detail = why,
         .cause = "over-limit",
         .thread = thread});
    see({.kind = Kind::kCall, .node = 1, .name = call, .status = "EINVAL", .thread = thread});
  }
  void gets(const std::string& event, std::uint32_t conn = 1, std::int64_t value = 0) {
    see({.kind = Kind::kEvent, .node = 1, .name = event, .conn = conn, .value = value});
  }
  void wait(Duration time) { ticks_ += time.count(); }
  Causes causes() {
    return condensed(joiner_.finish([](const Error&) { return 5; }, false));
  }

 private:
  Joiner joiner_;
  std::int64_t ticks_ = 0;
};

TEST(Codes, AreAllInTheManual) {
  const std::string manual = launch::read_file(MANUAL);
  for (const std::string_view code : trace::kCauseCodes) {
    const std::string quoted = '`' + std::string(code) + '`';
    EXPECT_TRUE(manual.find("\n| " + quoted) != manual.npos ||
                manual.find("`, " + quoted + " |") != manual.npos)
        << code;
  }
}

TEST_F(Joining, AFlushThatOvertakesItsFailureIsCountedUnderIt) {
  completes(2, "IBV_WC_WR_FLUSH_ERR");
  completes(1, "IBV_WC_WR_FLUSH_ERR");
  completes(1, "IBV_WC_REM_ACCESS_ERR");
  const Causes found = causes();
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].errors[0].name, "IBV_WC_REM_ACCESS_ERR");
  EXPECT_EQ(found[0].code, "unknown");
  EXPECT_EQ(found[0].flushed, 10U);
}

TEST_F(Joining, AQpThatIsConnectedAgainDoesNotKeepItsOldCause) {
  completes(1, "IBV_WC_RNR_RETRY_EXC_ERR", 1);
  completes(1, "IBV_WC_WR_FLUSH_ERR", 2);
  const Causes found = causes();
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[0].flushed, 0U);
}

TEST_F(Joining, ARuleOnNetemIsNamedThoughItsFiringsAreTracedLate) {
  completes(1, "IBV_WC_RETRY_EXC_ERR");
  fires(1, "partition");
  EXPECT_EQ(causes().at(0).why, "no answer came, and the rule 'partition' had cut the link");
}

TEST_F(Joining, ARuleThatFiredElsewhereIsNotBlamed) {
  fires(1, "starve-recv", 1);
  completes(1, "IBV_WC_RNR_RETRY_EXC_ERR");
  EXPECT_EQ(causes().at(0).rule, "");
}

TEST_F(Joining, ARuleThatHasLongLetGoIsNotBlamed) {
  fires(1, "starve-recv by=1ms", 2);
  completes(1, "IBV_WC_RNR_RETRY_EXC_ERR", 1);
  wait(std::chrono::minutes(1));
  completes(1, "IBV_WC_RNR_RETRY_EXC_ERR", 2);
  const Causes found = causes();
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[0].rule, "starve-recv by=1ms");
  EXPECT_EQ(found[1].rule, "");
}

TEST_F(Joining, ACalamityIsNotBlamedForAConnectionMadeAfterIt) {
  gets("IBV_EVENT_CQ_ERR", 0);
  gets("DAT_CONNECTION_EVENT_BROKEN", 1);
  gets("RDMA_CM_EVENT_ESTABLISHED", 2);
  gets("DAT_CONNECTION_EVENT_BROKEN", 2);
  const Causes found = causes();
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[0].errors.back().conn, 1U);
  EXPECT_EQ(found[1].errors.back().conn, 2U);
}

TEST_F(Joining, AnRdmaCallDoesNotInheritAnOldRefusal) {
  is_refused("ibv_create_qp", "too large");
  wait(std::chrono::minutes(1));
  see({.kind = Kind::kCall, .node = 1, .name = "rdma_listen", .status = "EINVAL", .thread = 1});
  EXPECT_EQ(causes().size(), 2U);
}

TEST_F(Joining, ALiveRuleIsNamedThoughItFiresBeforeItsRecord) {
  see({.kind = Kind::kFault,
       .node = 1,
       .op = "ibv_reg_mr",
       .rule = 1,
       .pin = "fail call=ibv_reg_mr nth=1"});
  see({.kind = Kind::kCall, .node = 1, .name = "ibv_reg_mr", .status = "ENOMEM", .forged = true});
  see({.kind = Kind::kRule, .name = "added", .rule = 1, .detail = "fail call=ibv_reg_mr"});
  EXPECT_EQ(causes().at(0).rule, "fail call=ibv_reg_mr");
}

TEST_F(Joining, ADatEventHasTheCauseOfACallThatFailedInTheProvidersThread) {
  is_refused("rdma_connect", "too deep", 2);
  gets("DAT_CONNECTION_EVENT_NON_PEER_REJECTED", 0);
  gets("DAT_CONNECTION_EVENT_TIMED_OUT", 0);
  const Causes found = causes();
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[0].errors[0].name, "DAT_CONNECTION_EVENT_NON_PEER_REJECTED");
  EXPECT_EQ(found[0].why, "too deep");
  EXPECT_EQ(found[1].code, "no-answer");
}

TEST_F(Joining, ARejectionIsNotBlamedForWhatBreaksTheNextAttempt) {
  gets("RDMA_CM_EVENT_REJECTED", 1, 28);
  gets("DAT_CONNECTION_EVENT_PEER_REJECTED");
  gets("RDMA_CM_EVENT_ESTABLISHED");
  completes(1, "IBV_WC_RNR_RETRY_EXC_ERR");
  gets("DAT_CONNECTION_EVENT_BROKEN");
  const Causes found = causes();
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[0].errors[0].name, "DAT_CONNECTION_EVENT_PEER_REJECTED");
  EXPECT_EQ(found[1].errors[0].name, "DAT_CONNECTION_EVENT_BROKEN");
}

TEST_F(Joining, AWatermarkIsNoError) {
  gets("DAT_ASYNC_ERROR_EP_BROKEN", 0, 2);
  EXPECT_TRUE(causes().empty());
}

TEST_F(Joining, AClueIsOnlyForTheNextFailureOfItsOwnThread) {
  see({.kind = Kind::kClue,
       .node = 1,
       .name = "call",
       .detail = "x",
       .cause = "in-use",
       .thread = 2});
  is_refused("ibv_create_qp", "too large");
  see({.kind = Kind::kCall, .node = 1, .name = "ibv_create_qp", .status = "EINVAL", .thread = 1});
  const Causes found = causes();
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[0].code, "over-limit");
  EXPECT_EQ(found[1].code, "unknown");
}

TEST_F(Joining, ADatCallHasTheCauseOfTheCallBeneathOnlyIfThatFailedInIt) {
  for (const bool passed_on : {true, false}) {
    is_refused("ibv_create_qp", passed_on ? "too large" : "a probe");
    see({.kind = Kind::kCall,
         .node = 1,
         .name = "dat_ep_create",
         .status = "DAT_INTERNAL_ERROR",
         .detail = passed_on ? "a" : "b",
         .thread = 1,
         .passed_on = passed_on});
  }
  const Causes found = causes();
  ASSERT_EQ(found.size(), 3U);
  EXPECT_EQ(headline(found[0]),
            "node 1: dat_ep_create failed with DAT_INTERNAL_ERROR: too large [over-limit]");
  EXPECT_EQ(aftermath(found[0]), "");
  EXPECT_EQ(found[2].code, "unknown");
}

TEST_F(Joining, ProbesAreShownOnlyIfTheRunFailedAndThenTheLast) {
  for (const char* why : {"a", "b", "c", "d"}) is_refused("ibv_create_qp", why);
  const Causes found = causes();
  EXPECT_EQ(summary_lines(found, true), launch::Words{});
  const launch::Words lines = summary_lines(found, false);
  ASSERT_EQ(lines.size(), 3U);
  EXPECT_EQ(lines.back(), "node 1: ibv_create_qp failed with EINVAL: d [over-limit]");
}

TEST_F(Joining, AFloodIsBoundedAndLeavesRoomForWhatBreaks) {
  for (int i = 0; i < 12'000; ++i) is_refused("ibv_create_qp", "size " + std::to_string(i));
  completes(1, "IBV_WC_RNR_RETRY_EXC_ERR");
  const Causes found = causes();
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[0].repeats, 9'999U);
  EXPECT_EQ(found[1].code, "no-receive");
}

TEST(DatTerms, LeaveOutWhatOnlyTheProviderKnows) {
  EXPECT_EQ(in_dat_terms("in the receive wr_id=12 of QP 0x1a0f of node 2, lkey 0x101 was a region"),
            "in the receive of the EP of node 2, lmr_context 0x101 was an LMR");
}

}  // namespace
}  // namespace fabric::causes
