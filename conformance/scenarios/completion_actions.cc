// The actions on completions, with their notifications, in the plain and the extended calls.
#include <fabric-sim/gtest.h>

#include <thread>

#include "harness/dat_end.h"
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

// An extended QP that writes to itself, and its extended CQ.
class ExtendedLoop {
 public:
  ExtendedLoop() {
    ibv_cq_init_attr_ex cq_attr{.cqe = 16, .wc_flags = IBV_WC_EX_WITH_QP_NUM};
    cq_ = made(ibv_create_cq_ex(device_.context(), &cq_attr), "ibv_create_cq_ex");
    ibv_qp_init_attr_ex attr{.send_cq = ibv_cq_ex_to_cq(cq_),
                             .recv_cq = ibv_cq_ex_to_cq(cq_),
                             .cap = {8, 1, 1, 1},
                             .qp_type = IBV_QPT_RC,
                             .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                             .pd = device_.pd(),
                             .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE};
    qp_ = ibv_qp_to_qp_ex(made(ibv_create_qp_ex(device_.context(), &attr), "ibv_create_qp_ex"));

    ibv_qp_attr path{
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = qp_->qp_base.qp_num,
        .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
        .ah_attr = {.grh = {.sgid_index = 1, .hop_limit = 1}, .is_global = 1, .port_num = 1},
        .port_num = 1,
        .timeout = 18,
        .retry_cnt = 6};
    check_call(ibv_query_gid(device_.context(), 1, 1, &path.ah_attr.grh.dgid), "ibv_query_gid");
    const auto enter = [&](ibv_qp_state state, int mask) {
      path.qp_state = state;
      check_call(ibv_modify_qp(&qp_->qp_base, &path, IBV_QP_STATE | mask), "ibv_modify_qp");
    };
    enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    enter(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    enter(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                           IBV_QP_MAX_QP_RD_ATOMIC);
  }
  ExtendedLoop(const ExtendedLoop&) = delete;
  ~ExtendedLoop() {
    EXPECT_EQ(ibv_destroy_qp(&qp_->qp_base), 0);
    EXPECT_EQ(ibv_destroy_cq(ibv_cq_ex_to_cq(cq_)), 0);
  }

  int write(int n) {
    const ibv_sge from = device_.segment(n);
    ibv_wr_start(qp_);
    qp_->wr_id = n;
    qp_->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_rdma_write(qp_, device_.exposed().key, device_.exposed().address);
    ibv_wr_set_sge(qp_, from.lkey, from.addr, from.length);
    return ibv_wr_complete(qp_);
  }

  const VerbsDevice& device() const { return device_; }

  bool is_empty() {
    ibv_poll_cq_attr attr{};
    const int result = ibv_start_poll(cq_, &attr);
    if (result == 0) ibv_end_poll(cq_);
    return result == ENOENT;
  }

  // The next completion must be of this message.
  ibv_wc_status status_of(int n) {
    ibv_poll_cq_attr attr{};
    await("a completion", [&] { return ibv_start_poll(cq_, &attr) == 0; });
    EXPECT_EQ(cq_->wr_id, n);
    const ibv_wc_status status = cq_->status;
    EXPECT_EQ(ibv_wc_read_qp_num(cq_), qp_->qp_base.qp_num);
    if (status == IBV_WC_SUCCESS) {
      EXPECT_EQ(ibv_wc_read_opcode(cq_), IBV_WC_RDMA_WRITE);
    }
    ibv_end_poll(cq_);
    return status;
  }

 private:
  VerbsDevice device_;
  ibv_cq_ex* cq_;
  ibv_qp_ex* qp_;
};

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
