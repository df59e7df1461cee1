// QP states: every transition, its attributes, and what may be posted in each.
#include <set>

#include "suite.h"

namespace verbs_suite {
namespace {

constexpr ibv_qp_type kTypes[] = {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD};
constexpr ibv_qp_state kReachable[] = {IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR,
                                       IBV_QPS_RTS,   IBV_QPS_SQD,  IBV_QPS_ERR};

class States : public Verbs {
 protected:
  void put_in(const End& subject, ibv_qp_state state) const {
    const auto has_drained = [&] { return subject.query().sq_draining == 0; };
    ASSERT_TRUE(comes_true(has_drained));  // Or Linux 6.12 refuses the reset.
    subject.move_to(IBV_QPS_RESET);
    connect(subject, subject.qp->qp_num, {}, state);
    if (state > IBV_QPS_RTS) subject.move_to(state);
    ASSERT_TRUE(comes_true(has_drained));
  }

  static int modify(const End& subject, ibv_qp_attr change, unsigned mask) {
    return ibv_modify_qp(subject.qp, &change, static_cast<int>(mask));
  }

  static void drain(const End& subject) {
    must(modify(subject, {.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1},
                IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY),
         "going to SQD");
  }
};

TEST_F(States, OnlyTheSpecificationsTransitionsAreAllowed) {
  const std::set<std::pair<ibv_qp_state, ibv_qp_state>> without_attributes = {
      {IBV_QPS_INIT, IBV_QPS_INIT},
      {IBV_QPS_RTS, IBV_QPS_RTS},
      {IBV_QPS_RTS, IBV_QPS_SQD},
      {IBV_QPS_SQD, IBV_QPS_SQD},
      {IBV_QPS_SQD, IBV_QPS_RTS}};
  for (const ibv_qp_type type : kTypes) {
    const End a = end({.type = type});
    for (const ibv_qp_state from : kReachable) {
      for (int number = IBV_QPS_RESET; number <= IBV_QPS_ERR; ++number) {
        const auto to = static_cast<ibv_qp_state>(number);
        const bool onward = to == from + 1 && to <= IBV_QPS_RTS;
        const bool allowed = onward || to == IBV_QPS_RESET ||
                             without_attributes.contains({from, to}) ||
                             (to == IBV_QPS_ERR && from != IBV_QPS_RESET);
        const bool bare = without_attributes.contains({from, to});
        SCOPED_TRACE(testing::Message() << "QP type " << type << " from " << from << " to " << to);
        put_in(a, from);
        EXPECT_EQ(
            modify(a, attributes(to, 2), bare ? unsigned{IBV_QP_STATE} : required_mask(type, to)),
            allowed ? 0 : EINVAL);
        EXPECT_EQ(a.state(), allowed ? to : from);
      }
    }
  }
}

TEST_F(States, EachRequiredAttributeIsRequiredAndAForeignOneRefused) {
  for (const ibv_qp_type type : kTypes) {
    const End a = end({.type = type});
    for (const ibv_qp_state to : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
      SCOPED_TRACE(testing::Message() << "QP type " << type << " to " << to);
      const unsigned mask = required_mask(type, to);
      for (unsigned bit = IBV_QP_CUR_STATE; bit <= IBV_QP_DEST_QPN; bit <<= 1) {
        if ((mask & bit) == 0) continue;
        EXPECT_EQ(modify(a, attributes(to, 2), mask & ~bit), EINVAL) << "without " << bit;
      }
      const unsigned foreign = type == IBV_QPT_UD ? IBV_QP_PATH_MTU : IBV_QP_QKEY;
      EXPECT_EQ(modify(a, attributes(to, 2), mask | foreign), EINVAL);
      ASSERT_EQ(modify(a, attributes(to, 2), mask), 0);
    }
  }
}

TEST_F(States, ValuesOutOfRangeAreRefused) {
  const auto is_refused = [&](ibv_qp_state to, void (*spoil)(ibv_qp_attr&)) {
    const End a = end();
    put_in(a, static_cast<ibv_qp_state>(to - 1));
    ibv_qp_attr change = attributes(to, 2);
    spoil(change);
    return modify(a, change, required_mask(IBV_QPT_RC, to)) != 0 && a.state() == to - 1;
  };
  EXPECT_TRUE(is_refused(IBV_QPS_INIT, [](ibv_qp_attr& it) { it.port_num = 2; }));
  EXPECT_EQ(is_refused(IBV_QPS_RTR, [](ibv_qp_attr& it) { it.ah_attr.is_global = 0; }),
            !is_infiniband());
  EXPECT_TRUE(is_refused(IBV_QPS_RTR, [](ibv_qp_attr& it) {
    it.ah_attr.is_global = 1;
    it.ah_attr.grh.sgid_index = 99;
  }));
  EXPECT_TRUE(
      is_refused(IBV_QPS_RTR, [](ibv_qp_attr& it) { it.path_mtu = static_cast<ibv_mtu>(6); }));
  EXPECT_TRUE(is_refused(IBV_QPS_RTS, [](ibv_qp_attr& it) { it.max_rd_atomic = 255; }));
  EXPECT_TRUE(is_refused(IBV_QPS_RTS, [](ibv_qp_attr& it) { it.timeout = 32; }));
}

TEST_F(States, AQueryGivesBackWhatWasSet) {
  const auto [a, b] = pair();
  const auto essence = [](const ibv_qp_attr& it) {
    return std::vector<unsigned>{it.qp_state,
                                 it.path_mtu,
                                 it.dest_qp_num,
                                 it.qp_access_flags,
                                 it.sq_psn,
                                 it.rq_psn,
                                 it.timeout,
                                 it.retry_cnt,
                                 it.rnr_retry,
                                 it.min_rnr_timer,
                                 it.max_rd_atomic,
                                 it.max_dest_rd_atomic,
                                 it.port_num,
                                 it.ah_attr.grh.sgid_index,
                                 it.ah_attr.grh.dgid.raw[15]};
  };
  EXPECT_EQ(essence(a.query()), essence(attributes(IBV_QPS_RTS, b.qp->qp_num)));
}

TEST_F(States, ReceivesNeedInitAndSendsNeedRts) {
  const End a = end();
  EXPECT_EQ(a.try_receive({}), EINVAL);
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR}) {
    put_in(a, state);
    EXPECT_EQ(a.try_receive({}), 0);
    EXPECT_EQ(a.try_post(a.work()), unpostable());
  }
}

TEST_F(States, AQpInRtrAnswersAndAnnouncesItsFirstRequest) {
  const End a = end();
  const End b = end();
  connect(a, b.qp->qp_num);
  connect(b, a.qp->qp_num, {}, IBV_QPS_RTR);
  EXPECT_TRUE(delivers(a, b));
  ASSERT_EQ(is_readable(context->async_fd, on_kernel() ? kGlance : kPatience), !on_kernel());
  if (on_kernel()) return;
  ibv_async_event first{};
  ASSERT_EQ(ibv_get_async_event(context, &first), 0);
  ibv_ack_async_event(&first);
  EXPECT_EQ(std::pair(first.event_type, first.element.qp), std::pair(IBV_EVENT_COMM_EST, b.qp));
}

TEST_F(States, SqdHoldsNewSendsAndGoesOnReceiving) {
  const auto [a, b] = pair();
  drain(a);
  EXPECT_TRUE(raises(IBV_EVENT_SQ_DRAINED, a.qp));
  a.post(a.work(IBV_WR_RDMA_WRITE).at(b).id(1));
  EXPECT_TRUE(delivers(b, a));
  EXPECT_FALSE(try_completion(a.send_cq));
  a.move_to(IBV_QPS_RTS);
  if (on_kernel()) {
    EXPECT_FALSE(try_completion(a.send_cq, Milliseconds(200)));
    a.post(a.work(IBV_WR_RDMA_WRITE).at(b).id(2));
  }
  EXPECT_EQ(a.sent().wr_id, 1U);
}

TEST_F(States, SqdFinishesWhatHasStarted) {
  if (on_kernel()) GTEST_SKIP() << "in Linux, a send that awaits its receive stalls in SQD";
  const auto [a, b] = pair();
  a.post(a.work());
  drain(a);
  EXPECT_EQ(a.query().sq_draining, 1);
  EXPECT_TRUE(raises_nothing());
  b.receive();
  EXPECT_TRUE(raises(IBV_EVENT_SQ_DRAINED, a.qp));
  EXPECT_EQ(a.query().sq_draining, 0);
  EXPECT_EQ(a.sent().status, IBV_WC_SUCCESS);
}

TEST_F(States, AResetQpCanBeConnectedAgain) {
  const auto [a, b] = pair();
  EXPECT_EQ(a.run(a.work(IBV_WR_RDMA_READ).at(b.address(), 0)), IBV_WC_REM_ACCESS_ERR);
  ASSERT_TRUE(b.reaches(IBV_QPS_ERR));
  for (const End& side : {a, b}) side.move_to(IBV_QPS_RESET);
  connect(a, b.qp->qp_num);
  connect(b, a.qp->qp_num);
  EXPECT_TRUE(delivers(a, b));
  EXPECT_TRUE(delivers(b, a));
}

TEST_F(States, AResetDiscardsReceivesWithoutCompletions) {
  const End a = end();
  put_in(a, IBV_QPS_RTS);
  a.receive(1);
  put_in(a, IBV_QPS_RTS);
  a.receive(2);
  a.post(a.work());
  EXPECT_EQ(a.received().wr_id, 2U);
}

}  // namespace
}  // namespace verbs_suite
