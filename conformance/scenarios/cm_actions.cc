// Each action on connection messages, as the programs at the two ends see it.
#include <fabric-sim/gtest.h>

#include "harness/verbs_end.h"

namespace scenarios {
namespace {

using namespace std::chrono_literals;

// Both ends see the connection made and ended, which takes no less than `least`.
void connects_and_disconnects(const Options& options, Clock::duration least) {
  play(
      options,
      [&](Partner& server) {
        VerbsEnd end(server);
        const Clock::time_point start = Clock::now();
        end.connect();
        end.disconnect();
        end.hears(RDMA_CM_EVENT_DISCONNECTED);
        EXPECT_GE(Clock::now() - start, least);
        server.meet();
      },
      [](Partner& client) {
        VerbsEnd end(client);
        end.serve();
        end.hears(RDMA_CM_EVENT_DISCONNECTED);
        end.disconnect();
        client.meet();
      });
}

class EachCmMessage : public testing::TestWithParam<std::string> {};

// The CM sends again after 4.3 s or more.
TEST_P(EachCmMessage, IsSentAgainWhenLost) {
  if (!on_sim() && GetParam() == "drep")
    GTEST_SKIP() << "after a lost DREP, the kernel's CM takes 100 s to give up, at any time scale";
  connects_and_disconnects(fault("drop-cm nth=1 message=" + GetParam(), "100"), 40ms);
}

TEST_P(EachCmMessage, CanBeLate) {
  connects_and_disconnects(fault("delay-cm by=60ms message=" + GetParam()), 60ms);
}

INSTANTIATE_TEST_SUITE_P(CmAction, EachCmMessage,
                         testing::Values("req", "rep", "rtu", "dreq", "drep"),
                         [](const auto& each) { return each.param; });

void is_unreachable(const std::string& rule) {
  if (!on_sim())
    GTEST_SKIP() << "the kernel's CM takes over a minute to give up, at any time scale";
  play(
      fault(rule, "1000"),
      [](Partner& server) {
        VerbsEnd end(server);
        end.find_listener();
        end.request();
        EXPECT_EQ(end.hears(RDMA_CM_EVENT_UNREACHABLE), -ETIMEDOUT);
        server.meet();
      },
      unvisited_listener);
}

TEST(CmAction, LosingEveryRequestEndsInUnreachable) { is_unreachable("drop-cm message=req"); }
TEST(CmAction, APartitionCutsConnectionMessages) { is_unreachable("partition"); }

}  // namespace
}  // namespace scenarios
