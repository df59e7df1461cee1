// Failures from the field that break or hold up a transfer.
#include <fabric-sim/gtest.h>

#include "harness/dat_end.h"
#include "harness/verbs_end.h"

namespace scenarios {
namespace {

using namespace std::chrono_literals;

void breaks_once(const DatEnd& end) {
  DatEnd::hears(end.connection, DAT_CONNECTION_EVENT_BROKEN);
  DatEnd::hears_nothing(end.connection);
  EXPECT_EQ(end.state(), DAT_EP_STATE_DISCONNECTED);
}

TEST(PartitionMidTransfer, Dat) {
  play(
      recipe("partition-mid-transfer"),
      [](Partner& server) {
        DatEnd end(server);
        end.connect();
        // A read is two packets, so these use up the recipe's hundred.
        end.read(1, 50);
        end.receives(1, 50);
        end.read(51, 60);
        end.completes(51, 51, DAT_DTO_ERR_TRANSPORT);
        end.completes(52, 60, DAT_DTO_ERR_FLUSHED);
        breaks_once(end);
        server.meet();
      },
      [](Partner& client) {
        DatEnd end(client);
        for (int n = 1; n <= 60; ++n) end.messages().fill(n);
        end.serve();
        client.meet();
        DatEnd::hears_nothing(end.connection);
        EXPECT_EQ(end.state(), DAT_EP_STATE_CONNECTED);
      });
}

TEST(RevokedKey, Verbs) {
  play(
      recipe("revoked-key"),
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        end.write(1, 5);
        end.completes(1, 2);
        end.completes(3, 3, IBV_WC_REM_ACCESS_ERR);
        end.completes(4, 5, IBV_WC_WR_FLUSH_ERR);
        server.meet();
      },
      [](Partner& client) {
        VerbsEnd end(client);
        end.serve();
        EXPECT_EQ(end.next_async_event(), IBV_EVENT_QP_ACCESS_ERR);
        EXPECT_EQ(end.qp_state(), IBV_QPS_ERR);
        client.meet();
        EXPECT_TRUE(end.messages().holds(2));
        EXPECT_FALSE(end.messages().holds(3));
      });
}

TEST(RevokedKey, Dat) {
  play(
      recipe("revoked-key"),
      [](Partner& server) {
        DatEnd end(server);
        end.connect();
        end.write(1, 3);
        end.completes(1, 2);
        end.completes(3, 3, DAT_DTO_ERR_REMOTE_ACCESS);
        breaks_once(end);
        server.meet();
      },
      [](Partner& client) {
        DatEnd end(client);
        end.serve();
        const DAT_EVENT error = DatEnd::hears(end.async, DAT_ASYNC_ERROR_EP_BROKEN);
        EXPECT_EQ(error.event_data.asynch_error_event_data.dat_handle, end.ep());
        breaks_once(end);
        client.meet();
      });
}

TEST(OneWayLoss, Verbs) {
  play(
      recipe("one-way-loss"),
      [](Partner& server) {
        constexpr Tuning kTuning{.retries = 4, .ack_timeout = 18};
        constexpr int kTimeScale = 100;
        VerbsEnd end(server, kTuning);
        end.connect();
        const Clock::time_point start = Clock::now();
        end.send(1, 4);
        end.completes(1, 1, IBV_WC_RETRY_EXC_ERR);
        EXPECT_GE(Clock::now() - start,
                  (kTuning.retries + 1) * 4096ns * (1 << kTuning.ack_timeout) / kTimeScale);
        end.completes(2, 4, IBV_WC_WR_FLUSH_ERR);
        EXPECT_EQ(end.qp_state(), IBV_QPS_ERR);
        server.meet();
      },
      verbs_server(4));
}

TEST(StarvedReceiver, VerbsWithFewRetries) {
  constexpr Tuning kImpatient{.rnr_retries = 1};
  play(
      recipe("starved-receiver"),
      [&](Partner& server) {
        VerbsEnd end(server, kImpatient);
        end.connect();
        end.send(1, 2);
        end.completes(1, 1, IBV_WC_RNR_RETRY_EXC_ERR);
        end.completes(2, 2, IBV_WC_WR_FLUSH_ERR);
        server.meet();
      },
      verbs_server(2, kImpatient));
}

TEST(StarvedReceiver, VerbsWithEndlessRetries) {
  play(
      recipe("starved-receiver"),
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        end.send(1, 2);
        // Together longer than seven RNR waits at the recipe's time scale.
        end.stays_empty();
        end.stays_empty();
        ASSERT_TRUE(fabric_sim::succeeded(fabric_sim_release(kFirstRule)));
        end.completes(1, 2);
        server.meet();
      },
      [](Partner& client) {
        VerbsEnd end(client);
        end.serve(2);
        end.receives(1, 2);
        client.meet();
      });
}

TEST(ErrorThenUnreachable, Verbs) {
  play(
      recipe("error-then-unreachable"),
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        end.send(1, 5);
        end.completes(1, 4);
        end.completes(5, 5, IBV_WC_RETRY_EXC_ERR);
        end.hears(RDMA_CM_EVENT_UNREACHABLE);
        server.meet();
      },
      verbs_server(5));
}

TEST(ErrorThenUnreachable, Dat) {
  play(
      recipe("error-then-unreachable"),
      [](Partner& server) {
        DatEnd end(server);
        end.connect();
        end.send(1, 5);
        end.completes(1, 4);
        end.completes(5, 5, DAT_DTO_ERR_TRANSPORT);
        breaks_once(end);
        server.meet();
      },
      dat_server(5));
}

}  // namespace
}  // namespace scenarios
