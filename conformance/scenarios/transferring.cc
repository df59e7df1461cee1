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
        // A read is two packets, so fifty use up the recipe's hundred. netem counts needless
        // retransmissions too, so there the cut may come sooner.
        int n = on_sim() ? 50 : 1;
        end.read(1, n);
        end.receives(1, n);
        end.read(++n, 60);
        DAT_DTO_COMPLETION_STATUS status = DAT_DTO_SUCCESS;
        while ((status = end.status_of(n)) == DAT_DTO_SUCCESS) ++n;
        EXPECT_EQ(status, DAT_DTO_ERR_TRANSPORT);
        EXPECT_TRUE(on_sim() ? n == 51 : n <= 51) << n;
        end.completes(n + 1, 60, DAT_DTO_ERR_FLUSHED);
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
        if (like_soft_roce()) {
          await("the QP's error", [&] { return end.qp_state() == IBV_QPS_ERR; });
          end.raises_nothing();
        } else {
          EXPECT_EQ(end.next_async_event(), IBV_EVENT_QP_ACCESS_ERR);
          EXPECT_EQ(end.qp_state(), IBV_QPS_ERR);
        }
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
        breaks_once(end);
        if (like_soft_roce()) {
          DatEnd::hears_nothing(end.async);
        } else {
          const DAT_EVENT error = DatEnd::hears(end.async, DAT_ASYNC_ERROR_EP_BROKEN);
          EXPECT_EQ(error.event_data.asynch_error_event_data.dat_handle, end.ep());
        }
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
        // The kernel's timeouts stop shrinking at 17 ms, which leaves room for its coarse ticks.
        EXPECT_GE(Clock::now() - start,
                  (kTuning.retries + 1) * 4096ns * (1 << kTuning.ack_timeout) / kTimeScale);
        end.completes(2, 4, IBV_WC_WR_FLUSH_ERR);
        EXPECT_EQ(end.qp_state(), IBV_QPS_ERR);
        server.meet();
      },
      verbs_server(4));
}

Options without_receives() { return prolonged_recipe("starved-receiver", "starve-recv node=2"); }

TEST(StarvedReceiver, VerbsWithFewRetries) {
  constexpr Tuning kImpatient{.rnr_retries = 1};
  play(
      without_receives(),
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
      without_receives(),
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        end.send(1, 2);
        // Together longer than seven RNR waits on sim, at the recipe's time scale.
        for (const int rule : {first_rule, first_rule + 1}) {
          end.stays_empty();
          ASSERT_TRUE(fabric_sim::succeeded(fabric_sim_release(rule)));
        }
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
