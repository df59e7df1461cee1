// Each action on packets, as the programs at the two ends see it.
#include <fabric-sim/gtest.h>

#include "harness/datagram_end.h"
#include "harness/verbs_end.h"

namespace scenarios {
namespace {

using namespace std::chrono_literals;

// Datagrams 1 to 5 are sent, and these arrive, the last of them no sooner than `least`.
void datagrams_arrive(const std::string& rule, const std::vector<int>& expected,
                      Clock::duration least = {}) {
  play(
      fault(rule),
      [&](Partner& receiver) {
        DatagramEnd end(receiver);
        const Clock::time_point start = Clock::now();
        end.send(5);
        receiver.meet();
        EXPECT_GE(Clock::now() - start, least);
        receiver.meet();
      },
      [&](Partner& sender) {
        DatagramEnd end(sender);
        EXPECT_EQ(end.arrivals(static_cast<int>(expected.size())), expected);
        sender.meet();
        end.stays_empty();
        sender.meet();
      });
}

TEST(LinkAction, Drop) { datagrams_arrive("drop every=2", {1, 3, 5}); }
TEST(LinkAction, Corrupt) { datagrams_arrive("corrupt nth=2", {1, 3, 4, 5}); }
TEST(LinkAction, Duplicate) { datagrams_arrive("duplicate nth=2", {1, 2, 2, 3, 4, 5}); }
TEST(LinkAction, Reorder) {
  if (!on_sim()) GTEST_SKIP() << "netem holds the packet for 3 ms, so the order depends on timing";
  datagrams_arrive("reorder nth=2", {1, 3, 2, 4, 5});
}
TEST(LinkAction, Delay) { datagrams_arrive("delay by=100ms", {1, 2, 3, 4, 5}, 100ms); }
TEST(LinkAction, Partition) { datagrams_arrive("partition after=3", {1, 2, 3}); }
// Four of the five must have crossed before the last can.
TEST(LinkAction, Throttle) { datagrams_arrive("throttle to=10240B/s", {1, 2, 3, 4, 5}, 100ms); }

void all_arrive(const Options& options, Tuning tuning = {}) {
  play(
      options,
      [&](Partner& server) {
        VerbsEnd end(server, tuning);
        end.connect();
        end.send(1, kMostMessages);
        end.completes(1, kMostMessages);
        server.meet();
      },
      [&](Partner& client) {
        VerbsEnd end(client, tuning);
        end.serve(kMostMessages);
        end.receives(1, kMostMessages);
        client.meet();
      });
}

TEST(LinkAction, AConnectionMendsThemAll) {
  all_arrive({"--time-scale", "100", "--seed", "1", "--fault", "drop rate=5%", "--fault",
              "corrupt rate=5%", "--fault", "duplicate rate=10%", "--fault", "reorder rate=10%"});
}

TEST(LinkAction, TwoLossesOfOnePacketNeedTwoRetries) {
  all_arrive(fault("drop from=1 packet=200 attempt=1..2", "100"), {.retries = 2});
}

TEST(LinkAction, ThreeLossesOfOnePacketAreTooManyForTwoRetries) {
  play(
      fault("drop from=1 packet=4 attempt=1..3", "100"),
      [](Partner& server) {
        VerbsEnd end(server, {.retries = 2});
        end.connect();
        end.send(1, 3);
        end.completes(1, 3);
        end.send(4, 4);
        end.completes(4, 4, IBV_WC_RETRY_EXC_ERR);
        server.meet();
      },
      verbs_server(4));
}

TEST(LinkAction, APartitionThatHealsInTimeLosesNothing) {
  all_arrive(fault("partition after=100 for=20ms", "5"));
}

TEST(LinkAction, ConnChoosesByOrderOfCreation) {
  if (!on_sim()) GTEST_SKIP() << "only sim's link knows connections";
  play_alone(
      fault("drop conn=2", "100"),
      [](Partner& server) {
        VerbsEnd end(server);
        end.find_listener();
        for (const ibv_wc_status status : {IBV_WC_SUCCESS, IBV_WC_RETRY_EXC_ERR, IBV_WC_SUCCESS}) {
          end.request();
          end.hears(RDMA_CM_EVENT_ESTABLISHED);
          server.meet();
          end.write(1, 1);
          end.completes(1, 1, status);
        }
        server.meet();
      },
      [](Partner& client) {
        VerbsEnd end(client);
        end.listen();
        for (int i = 0; i < 3; ++i) {
          end.accept();
          end.hears(RDMA_CM_EVENT_ESTABLISHED);
          client.meet();
        }
        client.meet();
      });
}

}  // namespace
}  // namespace scenarios
