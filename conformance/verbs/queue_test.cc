// CQs, their notifications, SRQs, and the capacity of every queue.
#include <fcntl.h>

#include "suite.h"

namespace verbs_suite {
namespace {

class Queues : public Verbs {
 protected:
  static void send_all(const End& from, int count) {
    for (int i = 0; i < count; ++i) ASSERT_EQ(from.run(from.work()), IBV_WC_SUCCESS);
  }

  static bool is_notified(ibv_comp_channel* channel, Milliseconds limit) {
    if (!is_readable(channel->fd, limit)) return false;
    ibv_cq* which = nullptr;
    void* cookie = nullptr;
    must(ibv_get_cq_event(channel, &which, &cookie), "ibv_get_cq_event");
    ibv_ack_cq_events(which, 1);
    return true;
  }

  // How many times it can be done before the queue is full.
  static std::uint32_t room(const std::function<int()>& post) {
    std::uint32_t count = 0;
    int error = 0;
    while (count < 100 && (error = post()) == 0) ++count;
    EXPECT_EQ(error, ENOMEM);
    return count;
  }
};

TEST_F(Queues, HoldWhatTheyReportAndStrictOnesNoMoreThanWasAsked) {
  const auto [a, b] = pair({.depth = 5, .cq_size = 5});
  const std::uint32_t size = kind() == Kind::kStrict ? 5 : 7;
  EXPECT_EQ(room([from = a] { return from.try_receive({}); }), size);
  EXPECT_EQ(room([from = a] { return from.try_post(from.work()); }), size);
  EXPECT_EQ(a.capacities.max_send_wr, on_kernel() && !on_later_kernel() ? 5 : size);
  EXPECT_EQ(a.capacities.max_recv_wr, on_kernel() && !on_later_kernel() ? 5 : size);
  EXPECT_EQ(a.send_cq->cqe, static_cast<int>(size));
}

TEST_F(Queues, UnsignalledSendsKeepTheirSlotsOnHardware) {
  const auto [a, b] = pair({.depth = 3});
  for (int i = 0; i < 3; ++i) {
    b.receive();
    a.post(a.work().flags(0));
    b.received();
  }
  const auto fits = [from = a] { return from.try_post(from.work()) == 0; };
  EXPECT_EQ(comes_true(fits, like_soft_roce() ? kPatience : kGlance), like_soft_roce());
}

TEST_F(Queues, ASendKeepsItsSlotUntilItsCompletionIsPolledOnHardware) {
  const auto [a, b] = pair({.depth = 3}, {}, Shape{});
  for (int i = 0; i < 3; ++i) {
    b.receive();
    a.post(a.work());
    b.received();
  }
  const auto fits = [from = a, to = b] {
    return from.try_post(from.work(IBV_WR_RDMA_WRITE).at(to)) == 0;
  };
  EXPECT_EQ(comes_true(fits, like_soft_roce() ? kPatience : kGlance), like_soft_roce());
  a.sent();
  EXPECT_TRUE(comes_true(fits));
}

TEST_F(Queues, AReceiveKeepsItsSlotUntilItsCompletionIsPolledOnHardware) {
  const auto [a, b] = pair({}, {}, Shape{.depth = 3});
  for (int i = 0; i < 3; ++i) {
    b.receive();
    ASSERT_EQ(a.run(a.work()), IBV_WC_SUCCESS);
  }
  EXPECT_EQ(b.try_receive({b.segment(64)}), like_soft_roce() ? 0 : ENOMEM);
  b.received();
  EXPECT_EQ(b.try_receive({b.segment(64)}), 0);
}

TEST_F(Queues, TooManySegmentsAreRefused) {
  const auto [a, b] = pair();
  EXPECT_EQ(a.try_post(Work(IBV_WR_SEND, std::vector(a.capacities.max_send_sge + 1, a.segment(1)))),
            unpostable());
  EXPECT_EQ(a.try_receive(std::vector(a.capacities.max_recv_sge + 1, a.segment(1))), EINVAL);
}

TEST_F(Queues, TheExtendedCallsRefuseTooMuchInlineData) {
  const auto [a, b] = pair({.extended_operations = IBV_QP_EX_WITH_SEND});
  ibv_qp_ex* qp = ibv_qp_to_qp_ex(a.qp);
  ibv_wr_start(qp);
  ibv_wr_send(qp);
  ibv_wr_set_inline_data(qp, a.bytes.data(), 1000);
  EXPECT_EQ(ibv_wr_complete(qp), like_soft_roce() ? ENOSPC : ENOMEM);
  EXPECT_TRUE(delivers(a, b));
}

TEST_F(Queues, EachArmingGivesOneNotification) {
  ibv_comp_channel* channel = completion_channel();
  const auto [a, b] = pair({.channel = channel});
  ASSERT_TRUE(delivers(a, b));
  EXPECT_FALSE(is_notified(channel, kGlance));
  ASSERT_EQ(ibv_req_notify_cq(b.receive_cq, 0), 0);
  ASSERT_TRUE(delivers(a, b));
  ASSERT_TRUE(delivers(a, b));
  EXPECT_TRUE(is_notified(channel, kPatience));
  EXPECT_FALSE(is_notified(channel, kGlance));
}

TEST_F(Queues, SolicitedOnlyWaitsForTheFlagOrAnError) {
  ibv_comp_channel* channel = completion_channel();
  const auto [a, b] = pair({.channel = channel});
  ASSERT_EQ(ibv_req_notify_cq(b.receive_cq, 1), 0);
  ASSERT_TRUE(delivers(a, b));
  EXPECT_FALSE(is_notified(channel, kGlance));
  b.receive();
  a.post(a.work().flags(IBV_SEND_SOLICITED));
  EXPECT_TRUE(is_notified(channel, kPatience));

  ASSERT_EQ(ibv_req_notify_cq(b.receive_cq, 1), 0);
  b.receive();
  b.move_to(IBV_QPS_ERR);
  EXPECT_EQ(is_notified(channel, on_later_kernel() ? kGlance : kPatience), !on_later_kernel());
}

TEST_F(Queues, DestroyingACqWithdrawsItsUnreadNotification) {
  ibv_comp_channel* channel = completion_channel();
  const auto [a, b] = pair({.channel = channel});
  ASSERT_EQ(ibv_req_notify_cq(b.receive_cq, 0), 0);
  ASSERT_TRUE(delivers(a, b));
  ASSERT_TRUE(is_readable(channel->fd, kPatience));
  ASSERT_EQ(destroy(b.qp), 0);
  ASSERT_EQ(destroy(b.receive_cq), 0);
  EXPECT_FALSE(is_readable(channel->fd, kGlance));
}

TEST_F(Queues, AResizedCqKeepsItsCompletions) {
  const auto [a, b] = pair({}, {}, Shape{.cq_size = 3});
  for (std::uint64_t id = 0; id < 10; ++id) b.receive(id);
  send_all(a, 3);
  EXPECT_EQ(ibv_resize_cq(b.receive_cq, 1), EINVAL);
  ASSERT_EQ(ibv_resize_cq(b.receive_cq, 20), 0);
  EXPECT_GE(b.receive_cq->cqe, 20);
  send_all(a, 7);
  for (std::uint64_t id = 0; id < 10; ++id) EXPECT_EQ(b.received().wr_id, id);
}

TEST_F(Queues, AnOverrunKillsTheCqAndItsQpsOnHardware) {
  const auto [a, b] = pair({}, {}, Shape{.cq_size = 3});
  for (int i = 0; i < 4; ++i) b.receive();
  send_all(a, 3);
  a.post(a.work());
  EXPECT_TRUE(raises(IBV_EVENT_CQ_ERR, b.receive_cq));
  if (like_soft_roce()) {
    EXPECT_TRUE(b.reaches(on_kernel() ? IBV_QPS_ERR : IBV_QPS_RTS));
    for (int i = 0; i < 3; ++i) b.received();
    const auto [c, d] = pair({}, {}, Shape{.receive_cq = b.receive_cq});
    EXPECT_TRUE(delivers(c, d));
  } else {
    EXPECT_TRUE(raises(IBV_EVENT_QP_FATAL, b.qp));
    EXPECT_TRUE(b.reaches(IBV_QPS_ERR));
  }
  EXPECT_TRUE(raises_nothing());
}

TEST_F(Queues, AnExtendedCqIsReadFieldByField) {
  ibv_cq_init_attr_ex wanted{.cqe = 8, .wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_QP_NUM};
  ibv_cq_ex* extended = must(ibv_create_cq_ex(context, &wanted), "ibv_create_cq_ex");
  const auto [a, b] =
      pair({}, {}, Shape{.receive_cq = own(ibv_cq_ex_to_cq(extended), ibv_destroy_cq)});
  ibv_poll_cq_attr how{};
  EXPECT_EQ(ibv_start_poll(extended, &how), ENOENT);
  b.receive(6);
  a.post(a.work(IBV_WR_SEND, 99));
  ASSERT_TRUE(comes_true([&] { return ibv_start_poll(extended, &how) == 0; }));
  EXPECT_EQ(std::tuple(extended->wr_id, extended->status, ibv_wc_read_opcode(extended),
                       ibv_wc_read_byte_len(extended), ibv_wc_read_qp_num(extended)),
            std::tuple(6U, IBV_WC_SUCCESS, IBV_WC_RECV, 99U, b.qp->qp_num));
  ibv_end_poll(extended);
}

TEST_F(Queues, AnSrqServesItsQpsInOrderAndOutlivesTheirErrors) {
  ibv_srq* shared = srq(8);
  const auto [a, b] = pair({}, {}, Shape{.srq = shared});
  const auto [c, d] = pair({}, {}, Shape{.srq = shared});
  for (const std::uint64_t id : {1, 2, 3}) b.receive(id);
  send_all(c, 1);
  send_all(a, 1);
  EXPECT_EQ(d.received().wr_id, 1U);
  EXPECT_EQ(b.received().wr_id, 2U);

  b.move_to(IBV_QPS_ERR);
  EXPECT_TRUE(like_soft_roce() && !on_later_kernel() ? raises_nothing()
                                                     : raises(IBV_EVENT_QP_LAST_WQE_REACHED, b.qp));
  EXPECT_FALSE(try_completion(b.receive_cq));
  send_all(c, 1);
  EXPECT_EQ(d.received().wr_id, 3U);
}

TEST_F(Queues, TheSrqLimitFiresOnceForEachArming) {
  ibv_srq* shared = srq(8);
  const auto [a, b] = pair({}, {}, Shape{.srq = shared});
  for (int i = 0; i < 5; ++i) b.receive();
  ibv_srq_attr change{.srq_limit = 3};
  ASSERT_EQ(ibv_modify_srq(shared, &change, IBV_SRQ_LIMIT), 0);
  send_all(a, 2);
  EXPECT_TRUE(raises_nothing());
  send_all(a, 3);
  EXPECT_TRUE(raises(IBV_EVENT_SRQ_LIMIT_REACHED, shared));
  EXPECT_TRUE(raises_nothing());
  ASSERT_EQ(ibv_query_srq(shared, &change), 0);
  EXPECT_EQ(change.srq_limit, 0U);
  change.srq_limit = change.max_wr + 1;
  EXPECT_EQ(ibv_modify_srq(shared, &change, IBV_SRQ_LIMIT), EINVAL);
}

TEST_F(Queues, AResizedSrqKeepsItsReceives) {
  ibv_srq* shared = srq(3);
  const auto [a, b] = pair({}, {}, Shape{.srq = shared});
  for (std::uint64_t id = 0; id < 3; ++id) b.receive(id);
  EXPECT_EQ(b.try_receive({}), ENOMEM);
  ibv_srq_attr change{.max_wr = 12};
  if ((limits.device_cap_flags & IBV_DEVICE_SRQ_RESIZE) == 0) {
    EXPECT_EQ(ibv_modify_srq(shared, &change, IBV_SRQ_MAX_WR), EINVAL);
    return;
  }
  ASSERT_EQ(ibv_modify_srq(shared, &change, IBV_SRQ_MAX_WR), 0);
  for (std::uint64_t id = 3; id < 12; ++id) b.receive(id);
  send_all(a, 12);
  for (std::uint64_t id = 0; id < 12; ++id) EXPECT_EQ(b.received().wr_id, id);
}

TEST_F(Queues, StrictFlushesReceivesBeforeSends) {
  ibv_cq* both = cq();
  ibv_qp_init_attr wanted{
      .send_cq = both, .recv_cq = both, .cap = {4, 4, 1, 1}, .qp_type = IBV_QPT_RC};
  End a{region()};
  a.qp = own(ibv_create_qp(pd, &wanted), ibv_destroy_qp);
  connect(a, end().qp->qp_num);
  a.post(a.work().id(1));
  a.receive(2);
  a.move_to(IBV_QPS_ERR);
  const std::uint64_t first = next_completion(both).wr_id;
  EXPECT_EQ(first + next_completion(both).wr_id, 3U);
  if (on_kernel()) return;  // Where two tasks race
  EXPECT_EQ(first, kind() == Kind::kStrict ? 2U : 1U);
}

}  // namespace
}  // namespace verbs_suite
