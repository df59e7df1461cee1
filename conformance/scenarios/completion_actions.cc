// The actions on completions, with their notifications, in the plain and the extended calls.
#include <fabric-sim/gtest.h>

#include <thread>

#include "harness/dat_end.h"
#include "harness/extended_loop.h"
#include "harness/verbs_end.h"

namespace scenarios {
namespace {

using namespace std::chrono_literals;

void takes_notification(const VerbsDevice& device) {
  ibv_cq* cq = nullptr;
  void* context = nullptr;
  check_call(ibv_get_cq_event(device.cq()->channel, &cq, &context), "ibv_get_cq_event");
  EXPECT_EQ(cq, device.cq());
  ibv_ack_cq_events(cq, 1);
}

TEST(DelayCompletion, DelaysItsNotificationAndWhatFollows) {
  play(
      fault("delay-completion by=100ms node=1 nth=1"),
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        ASSERT_EQ(ibv_req_notify_cq(end.cq(), 0), 0);
        const Clock::time_point start = Clock::now();
        end.write(1, 3);
        await_readable(end.cq()->channel->fd, "the notification");
        EXPECT_GE(Clock::now() - start, 100ms);
        takes_notification(end);
        end.completes(1, 3);
        EXPECT_FALSE(readable(end.cq()->channel->fd)) << "one request, one notification";
        server.meet();
      },
      verbs_server());
}

TEST(HoldCompletion, LetsTheOtherQueuePassAndWakesABlockedThread) {
  play(
      {},
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        end.post_receives(9, 9);
        const fabric_sim::Fault hold("hold-completion node=1 op=write");
        ASSERT_EQ(ibv_req_notify_cq(end.cq(), 0), 0);
        end.write(1, 1);
        ASSERT_TRUE(hold.wait_fired());
        EXPECT_FALSE(readable(end.cq()->channel->fd));
        server.meet();
        takes_notification(end);
        end.receives(9, 9);

        ASSERT_EQ(ibv_req_notify_cq(end.cq(), 0), 0);
        std::jthread blocked([&] { takes_notification(end); });
        end.stays_empty();
        hold.release();
        blocked.join();
        end.completes(1, 1);
        end.stays_empty();
        server.meet();
      },
      [](Partner& client) {
        VerbsEnd end(client);
        end.serve();
        client.meet();
        end.send(9, 9);
        client.meet();
      });
}

TEST(HoldCompletion, LastsUntilEachOfItsRulesLetsGo) {
  play(
      {},
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        const fabric_sim::Fault first("hold-completion node=1");
        const fabric_sim::Fault second("hold-completion op=write");
        ASSERT_EQ(ibv_req_notify_cq(end.cq(), 0), 0);
        end.write(1, 1);
        ASSERT_TRUE(second.wait_fired());
        second.release();
        end.stays_empty();
        first.release();
        end.completes(1, 1);
        server.meet();
      },
      verbs_server());
}

TEST(HoldCompletion, KeepsTheMeaningOfSolicited) {
  play(
      fault("hold-completion node=1 nth=2"),
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        end.post_receives(1, 2);
        const int fd = end.cq()->channel->fd;
        ASSERT_EQ(ibv_req_notify_cq(end.cq(), 1), 0);
        server.meet();
        end.receives(1, 1);
        ASSERT_TRUE(fabric_sim::succeeded(fabric_sim_wait_fired(first_rule, 1, -1)));
        EXPECT_FALSE(readable(fd));
        ASSERT_TRUE(fabric_sim::succeeded(fabric_sim_release(first_rule)));
        await_readable(fd, "the notification");
        takes_notification(end);
        end.receives(2, 2);
        server.meet();
      },
      [](Partner& client) {
        VerbsEnd end(client);
        end.serve();
        client.meet();
        end.post_all(end.id()->qp, 1, 2, [](int n) -> ibv_send_wr {
          return {.opcode = IBV_WR_SEND, .send_flags = n == 2 ? unsigned{IBV_SEND_SOLICITED} : 0U};
        });
        client.meet();
      });
}

TEST(FailCompletion, FlushesWhatFollows) {
  play(
      fault("fail-completion status=REM_OP_ERR node=1 nth=3"),
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        end.write(1, 6);
        end.completes(1, 2);
        end.completes(3, 3, IBV_WC_REM_OP_ERR);
        end.completes(4, 6, IBV_WC_WR_FLUSH_ERR);
        EXPECT_EQ(end.qp_state(), IBV_QPS_ERR);
        end.write(7, 7);
        end.completes(7, 7, IBV_WC_WR_FLUSH_ERR);
        server.meet();
      },
      verbs_server());
}

TEST(FailCompletion, BreaksADatConnection) {
  play(
      fault("fail-completion status=RETRY_EXC_ERR node=1 op=write nth=1"),
      [](Partner& server) {
        DatEnd end(server);
        end.connect();
        end.write(1, 2);
        end.completes(1, 1, DAT_DTO_ERR_TRANSPORT);
        end.completes(2, 2, DAT_DTO_ERR_FLUSHED);
        DatEnd::hears(end.connection, DAT_CONNECTION_EVENT_BROKEN);
        server.meet();
      },
      dat_server());
}

TEST(ExtendedCalls, MeetCompletionRules) {
  play({}, [](Partner&) {
    ExtendedLoop loop;
    ASSERT_EQ(loop.write(1), 0);
    EXPECT_EQ(loop.status_of(1), IBV_WC_SUCCESS);

    const fabric_sim::Fault late("delay-completion by=30ms nth=1");
    const fabric_sim::Fault failed("fail-completion status=LOC_PROT_ERR nth=2");
    const Clock::time_point start = Clock::now();
    for (int n = 2; n <= 4; ++n) ASSERT_EQ(loop.write(n), 0);
    EXPECT_EQ(loop.status_of(2), IBV_WC_SUCCESS);
    EXPECT_GE(Clock::now() - start, 30ms);
    EXPECT_EQ(loop.status_of(3), IBV_WC_LOC_PROT_ERR);
    EXPECT_EQ(loop.status_of(4), IBV_WC_WR_FLUSH_ERR);
  });
}

TEST(ExtendedCalls, MeetAHoldAndAnOverrun) {
  play({}, [](Partner&) {
    ExtendedLoop loop;
    const auto stays_empty_under = [&](const fabric_sim::Fault& fault) {
      await("the rule to fire", [&] {
        EXPECT_TRUE(loop.is_empty());
        return fault.fired() != 0;
      });
      EXPECT_TRUE(loop.is_empty());
    };
    const fabric_sim::Fault hold("hold-completion nth=1");
    ASSERT_EQ(loop.write(1), 0);
    stays_empty_under(hold);
    hold.release();
    EXPECT_EQ(loop.status_of(1), IBV_WC_SUCCESS);

    const fabric_sim::Fault overrun("overrun-cq");
    ASSERT_EQ(loop.write(2), 0);
    stays_empty_under(overrun);
    EXPECT_EQ(loop.device().next_async_event(), IBV_EVENT_CQ_ERR);
    EXPECT_EQ(loop.device().next_async_event(), IBV_EVENT_QP_FATAL);
  });
}

TEST(ExtendedCalls, MeetRulesOnPosting) {
  play({}, [](Partner&) {
    ExtendedLoop loop;
    const fabric_sim::Fault full("fail call=ibv_post_send nth=1");
    const fabric_sim::Fault revoked("revoke-key nth=3");
    EXPECT_EQ(loop.write(1), ENOMEM);
    ASSERT_EQ(loop.write(2), 0);
    EXPECT_EQ(loop.status_of(2), IBV_WC_SUCCESS);
    ASSERT_EQ(loop.write(3), 0);
    // The responder is the same QP, so its failure may flush the request before the NAK is read.
    EXPECT_NE(loop.status_of(3), IBV_WC_SUCCESS);
  });
}

}  // namespace
}  // namespace scenarios
