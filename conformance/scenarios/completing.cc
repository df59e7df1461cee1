// Failures from the field in which completions come late, unannounced, or find no room.
#include <fabric-sim/gtest.h>

#include "harness/dat_end.h"
#include "harness/verbs_end.h"

namespace scenarios {
namespace {

TEST(CatastrophicOverflow, Dat) {
  play(
      recipe("catastrophic-overflow"),
      [](Partner& server) {
        DatEnd end(server);
        end.connect();
        for (int n = 1; n <= 10; ++n) {
          end.send(n, n);
          end.completes(n, n);
        }
        end.send(11, 11);
        DAT_EVENT event{};
        DAT_COUNT more = 0;
        EXPECT_EQ(DAT_GET_TYPE(dat_evd_wait(end.async, DAT_TIMEOUT_INFINITE, 1, &event, &more)),
                  DAT_INVALID_STATE);
        EXPECT_EQ(DAT_GET_TYPE(dat_evd_dequeue(end.async, &event)), DAT_INVALID_STATE);
        server.meet();
      },
      dat_server(11));
}

TEST(HeldCompletion, Dat) {
  play(
      recipe("held-completion"),
      [](Partner& server) {
        DatEnd end(server);
        end.connect();
        end.write(1, 1);
        ASSERT_TRUE(fabric_sim::succeeded(fabric_sim_wait_fired(first_rule, 1, -1)));
        DatEnd::hears_nothing(end.transfers);
        DatEnd::hears_nothing(end.connection);
        ASSERT_TRUE(fabric_sim::succeeded(fabric_sim_release(first_rule)));
        end.completes(1, 1);
        DatEnd::hears_nothing(end.transfers);
        server.meet();
      },
      dat_server());
}

void overruns(const VerbsEnd& end) {
  EXPECT_EQ(end.next_async_event(), IBV_EVENT_CQ_ERR);
  EXPECT_EQ(end.next_async_event(), IBV_EVENT_QP_FATAL);
  EXPECT_EQ(end.qp_state(), IBV_QPS_ERR);
}

TEST(CqOverrun, Verbs) {
  play(
      recipe("cq-overrun"),
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        end.write(1, 4);
        end.completes(1, 4);
        end.write(5, 8);
        if (on_sim() && like_soft_roce()) {  // as when the CQ is really too small
          end.completes(6, 8);
          EXPECT_EQ(end.next_async_event(), IBV_EVENT_CQ_ERR);
          end.raises_nothing();
          return server.meet();
        }
        await("the overrun", [&] {
          EXPECT_FALSE(end.poll().has_value());
          return readable(end.context()->async_fd);
        });
        overruns(end);
        end.stays_empty();  // not even the flushes come
        server.meet();
      },
      verbs_server());
}

TEST(CqOverrun, VerbsWithTooSmallACq) {
  play(
      {},
      [](Partner& server) {
        VerbsEnd end(server, {.cq_depth = 4});
        end.connect();
        const int room = end.cq()->cqe;
        end.write(1, room + 1);
        if (like_soft_roce()) {  // where the CQ lives on
          EXPECT_EQ(end.next_async_event(), IBV_EVENT_CQ_ERR);
          end.completes(1, room);
          end.raises_nothing();
        } else {
          overruns(end);
        }
        server.meet();
      },
      verbs_server());
}

TEST(LateCompletion, Verbs) {
  play(
      recipe("late-completion"),
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        server.meet();
        end.send(1, 1);
        end.completes(1, 1);
        end.disconnect();
        server.meet();
      },
      [](Partner& client) {
        VerbsEnd end(client);
        end.serve(1);
        // On top of the recipe's delay, which a slow machine could outlast.
        fabric_sim::Fault hold("hold-completion node=2 op=recv");
        client.meet();
        end.hears(RDMA_CM_EVENT_DISCONNECTED);
        EXPECT_FALSE(end.poll().has_value());
        hold.remove();
        end.receives(1, 1);
        client.meet();
      });
}

TEST(LateCompletion, Dat) {
  play(
      recipe("late-completion"),
      [](Partner& server) {
        DatEnd end(server);
        end.connect();
        end.send(1, 1);
        end.completes(1, 1);
        end.disconnect();
        server.meet();
      },
      [](Partner& client) {
        DatEnd end(client);
        end.merge_streams();
        end.serve(2);
        end.receives(1, 1);
        end.completes(2, 2, DAT_DTO_ERR_FLUSHED);
        DatEnd::hears(end.transfers, DAT_CONNECTION_EVENT_DISCONNECTED);
        client.meet();
      });
}

TEST(LostWakeup, Verbs) {
  play(
      recipe("lost-wakeup"),
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        end.send(1, 1);
        end.write(2, 2);
        end.completes(1, 2);
        server.meet();
        server.meet();
        end.send(3, 3);
        end.completes(3, 3);
        server.meet();
      },
      [](Partner& client) {
        VerbsEnd end(client);
        end.serve(1);
        end.post_receives(3, 3);
        client.meet();  // the write behind it has been done, so the receive has completed
        ASSERT_EQ(ibv_req_notify_cq(end.cq(), 0), 0);
        end.receives(1, 1);
        end.stays_empty();
        EXPECT_FALSE(readable(end.cq()->channel->fd));
        client.meet();
        await_readable(end.cq()->channel->fd, "the next completion's notification");
        client.meet();
      });
}

TEST(LostWakeup, Dat) {
  constexpr int kRounds = 20;
  play(
      recipe("lost-wakeup"),
      [](Partner& server) {
        DatEnd end(server);
        end.connect();
        // A lost wake-up would last until the wait's timeout, and the event then be found after
        // all.
        const Clock::time_point start = Clock::now();
        for (int n = 1; n <= kRounds; ++n) {
          end.send(n, n);
          end.completes(n, n);
        }
        server.meet();
        EXPECT_LT(Clock::now() - start, kPatience);
      },
      [](Partner& client) {
        DatEnd end(client);
        end.serve(kRounds);
        end.receives(1, kRounds);
        client.meet();
      });
}

}  // namespace
}  // namespace scenarios
