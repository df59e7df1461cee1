// What only one kind of adapter does.
#include "suite.h"

namespace verbs_suite {
namespace {

class Infiniband : public Verbs {
 protected:
  End end_in_partition(std::uint16_t pkey_index) {
    const End made = end();
    connect(made, 0, {}, IBV_QPS_INIT);
    ibv_qp_attr change{.pkey_index = pkey_index};
    must(ibv_modify_qp(made.qp, &change, IBV_QP_PKEY_INDEX), "setting a P_Key");
    return made;
  }

  // From INIT.
  void aim(const End& from, const End& to, std::uint16_t lid) const {
    for (const ibv_qp_state state : {IBV_QPS_RTR, IBV_QPS_RTS}) {
      ibv_qp_attr change = attributes(state, to.qp->qp_num, {.timeout = 8, .retry_count = 1});
      change.ah_attr = {.dlid = lid, .port_num = 1};
      must(ibv_modify_qp(from.qp, &change, static_cast<int>(required_mask(IBV_QPT_RC, state))),
           "connecting a QP");
    }
  }

  ibv_wc_status write_between(std::uint16_t from_index, std::uint16_t to_index, std::uint16_t lid) {
    const End a = end_in_partition(from_index);
    const End b = end_in_partition(to_index);
    aim(a, b, lid);
    aim(b, a, own_port.lid);
    return a.run(a.work(IBV_WR_RDMA_WRITE).at(b));
  }
};

TEST_F(Infiniband, AWrongLidShowsOnlyAtTheFirstTransfer) {
  EXPECT_EQ(write_between(0, 0, own_port.lid), IBV_WC_SUCCESS);
  for (const std::uint16_t wrong : std::array<std::uint16_t, 3>{0, 2, 9999}) {
    EXPECT_EQ(write_between(0, 0, wrong), IBV_WC_RETRY_EXC_ERR) << "LID " << wrong;
  }
}

TEST_F(Infiniband, TwoQpsNeedOnePartitionAndAFullMember) {
  __be16 pkey = 0;
  ASSERT_EQ(ibv_query_pkey(context, 1, 1, &pkey), 0);
  EXPECT_EQ(be16toh(pkey), 0x8001);
  EXPECT_EQ(write_between(1, 1, own_port.lid), IBV_WC_SUCCESS);
  EXPECT_EQ(write_between(0, 1, own_port.lid), IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(write_between(2, 2, own_port.lid), IBV_WC_RETRY_EXC_ERR) << "two limited members";
  EXPECT_EQ(write_between(3, 3, own_port.lid), IBV_WC_RETRY_EXC_ERR) << "an empty entry";
  EXPECT_THROW(end_in_partition(own_port.pkey_tbl_len), std::system_error);
}

TEST_F(Infiniband, ADatagramNamesItsSendersLidAndHasAGrhOnlyIfAskedTo) {
  const auto [a, b] = pair({.type = IBV_QPT_UD});
  for (const bool global : {false, true}) {
    const auto before = b.copy(kGrhSize);
    ibv_ah_attr address = address_of(gid);
    address.is_global = global;
    b.receive();
    a.post(a.work().to(own(ibv_create_ah(pd, &address), ibv_destroy_ah), b.qp->qp_num));
    const ibv_wc got = b.received();
    EXPECT_EQ(std::pair(got.slid, got.byte_len), std::pair(own_port.lid, kGrhSize + 64));
    EXPECT_EQ((got.wc_flags & IBV_WC_GRH) != 0, global);
    EXPECT_EQ(b.copy(16, 8),
              global ? std::vector(gid.raw, gid.raw + 16) : std::vector(&before[8], &before[24]));
  }
}

class Iwarp : public Verbs {
 protected:
  Iwarp() { std::tie(client, server) = connect_by_cm(a, b); }

  // At both ends, and both QPs stop by themselves.
  void expect_disconnection(int status) const {
    for (rdma_cm_id* id : {client, server}) {
      EXPECT_EQ(next_cm_event(id->channel, RDMA_CM_EVENT_DISCONNECTED).status, status);
      EXPECT_FALSE(is_readable(id->channel->fd, kGlance));
    }
    EXPECT_EQ(b.state(), IBV_QPS_ERR);
  }

  const End a = end();
  const End b = end();
  rdma_cm_id* client = nullptr;
  rdma_cm_id* server = nullptr;
};

TEST_F(Iwarp, HasOnlyRcAndOnlyRdmaCmConnectsIt) {
  const auto error_from = [](const std::function<void()>& attempt) {
    try {
      attempt();
    } catch (const std::system_error& error) {
      return error.code().value();
    }
    return 0;
  };
  EXPECT_EQ(error_from([&] { end({.type = IBV_QPT_UC}); }), EOPNOTSUPP);
  EXPECT_EQ(error_from([&] { end({.type = IBV_QPT_UD}); }), EOPNOTSUPP);
  EXPECT_EQ(error_from([&] { end({.extended_operations = IBV_QP_EX_WITH_SEND}); }), EOPNOTSUPP);
  EXPECT_EQ(error_from([&] { address_handle(gid); }), EOPNOTSUPP);
  EXPECT_EQ(error_from([&] { connect(end(), a.qp->qp_num); }), EINVAL);
  EXPECT_EQ(error_from([&] { must(rdma_establish(client), "rdma_establish"); }), EINVAL);
}

TEST_F(Iwarp, RefusesToPostWhatItLacks) {
  EXPECT_EQ(limits.atomic_cap, IBV_ATOMIC_NONE);
  for (const ibv_wr_opcode opcode : {IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE_WITH_IMM,
                                     IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP}) {
    EXPECT_EQ(a.try_post(a.work(opcode, 8).at(b)), EINVAL) << "opcode " << opcode;
  }
  Work first(IBV_WR_RDMA_WRITE, {});
  std::vector<ibv_sge> two{a.segment(8), a.segment(8, 8)};
  ibv_send_wr second{.sg_list = two.data(), .num_sge = 2, .opcode = IBV_WR_RDMA_READ};
  first.wr.next = &second;
  ibv_send_wr* bad = nullptr;
  EXPECT_EQ(ibv_post_send(a.qp, &first.wr, &bad), EINVAL);
  EXPECT_EQ(bad, &second);
  EXPECT_EQ(a.sent().status, IBV_WC_SUCCESS);
  EXPECT_TRUE(delivers(a, b));
}

TEST_F(Iwarp, TheEndThatAcceptedSendsOnlyOnceItHasReceived) {
  a.receive();
  b.post(b.work());
  EXPECT_FALSE(try_completion(a.receive_cq));
  EXPECT_EQ(a.run(Work(IBV_WR_RDMA_WRITE, {})), IBV_WC_SUCCESS);
  EXPECT_EQ(a.received().status, IBV_WC_SUCCESS);
}

TEST_F(Iwarp, AReadsSinkNeedsRemoteWrite) {
  const Region sink = region(IBV_ACCESS_LOCAL_WRITE);
  const auto before = sink.copy(64);
  EXPECT_EQ(a.run(Work(IBV_WR_RDMA_READ, {sink.segment(64)}).at(b)), IBV_WC_LOC_PROT_ERR);
  EXPECT_EQ(sink.copy(64), before);
  expect_disconnection(-ECONNRESET);
}

TEST_F(Iwarp, ASendThatFindsNoReceiveSucceedsAndEndsTheConnection) {
  EXPECT_EQ(a.run(a.work()), IBV_WC_SUCCESS);
  EXPECT_TRUE(raises(IBV_EVENT_QP_FATAL, b.qp));
  expect_disconnection(-ECONNRESET);
}

TEST_F(Iwarp, OneEndsDisconnectFlushesBoth) {
  for (const End& each : {a, b}) each.receive();
  ASSERT_EQ(rdma_disconnect(client), 0);
  for (const End& each : {a, b}) EXPECT_EQ(each.received().status, IBV_WC_WR_FLUSH_ERR);
  expect_disconnection(0);
  EXPECT_EQ(rdma_disconnect(server), 0);
}

TEST_F(Iwarp, DestroyingAQpResetsItsConnection) {
  ASSERT_EQ(destroy(a.qp), 0);
  expect_disconnection(-ECONNRESET);
}

using Mlx5 = Verbs;

TEST_F(Mlx5, ASendQueueHoldsFewerRequestsTheLargerTheyAre) {
  const auto is_granted = [&, both = cq()](ibv_qp_cap capacities) {
    ibv_qp_init_attr wanted{
        .send_cq = both, .recv_cq = both, .cap = capacities, .qp_type = IBV_QPT_RC};
    ibv_qp* made = ibv_create_qp(pd, &wanted);
    return made != nullptr && ibv_destroy_qp(made) == 0;
  };
  EXPECT_TRUE(is_granted({8192, 32768, 4, 1}));
  EXPECT_FALSE(is_granted({8193, 1, 1, 1}));
  EXPECT_FALSE(is_granted({8192, 1, 5, 1}));
  EXPECT_FALSE(is_granted({8192, 1, 1, 1, 61}));
}

}  // namespace
}  // namespace verbs_suite
