// UD, address handles and multicast.
#include <arpa/inet.h>

#include <cstring>

#include "suite.h"

namespace verbs_suite {
namespace {

class Datagram : public Verbs {
 protected:
  End datagram_end() {
    const End made = end({.type = IBV_QPT_UD});
    connect(made, 0);
    return made;
  }
  Work message(std::uint32_t length = 64) {
    return a.work(IBV_WR_SEND, length).to(here, b.qp->qp_num);
  }

  const End a = datagram_end();
  const End b = datagram_end();
  ibv_ah* const here = address_handle(gid);
};

TEST_F(Datagram, ArrivesBehindItsIpHeader) {
  b.receive();
  ASSERT_EQ(a.run(message(1000)), IBV_WC_SUCCESS);
  const ibv_wc got = b.received();
  EXPECT_EQ(std::tuple(got.status, got.byte_len, got.src_qp),
            std::tuple(IBV_WC_SUCCESS, kGrhSize + 1000, a.qp->qp_num));
  EXPECT_EQ(b.copy(1000, kGrhSize), a.copy(1000));
  EXPECT_EQ((got.wc_flags & IBV_WC_GRH) != 0, !is_infiniband());
  if (is_infiniband()) return;  // kinds_test.cc has the rest.
  EXPECT_EQ(got.sl, on_kernel() ? 0 : 2) << "Mellanox's code for IPv4, which UCX reads";
  EXPECT_EQ(b.bytes[20], 0x45) << "an IPv4 header fills the second half of the GRH's room";
  EXPECT_EQ(b.copy(4, 32), std::vector(gid.raw + 12, gid.raw + 16));
}

TEST_F(Datagram, CanBeAnsweredFromItsCompletion) {
  b.receive();
  a.receive();
  ASSERT_EQ(a.run(message()), IBV_WC_SUCCESS);
  ibv_wc got = b.received();
  ibv_ah* back = own(ibv_create_ah_from_wc(pd, &got, reinterpret_cast<ibv_grh*>(b.bytes.data()), 1),
                     ibv_destroy_ah);
  ASSERT_EQ(b.run(b.work().to(back, got.src_qp)), IBV_WC_SUCCESS);
  EXPECT_EQ(a.received().src_qp, b.qp->qp_num);
}

TEST_F(Datagram, AWrongQkeyOrQpIsDroppedInSilence) {
  b.receive();
  EXPECT_EQ(a.run(message(1).to(here, b.qp->qp_num, kQkey + 1)), IBV_WC_SUCCESS);
  EXPECT_EQ(a.run(message(2).to(here, b.qp->qp_num + 1000)), IBV_WC_SUCCESS);
  EXPECT_EQ(a.run(message(3)), IBV_WC_SUCCESS);
  EXPECT_EQ(b.received().byte_len, kGrhSize + 3);
}

TEST_F(Datagram, AQkeyWithItsTopBitSetMeansTheQpsOwn) {
  b.receive();
  EXPECT_EQ(a.run(message().to(here, b.qp->qp_num, 0x80000000)), IBV_WC_SUCCESS);
  EXPECT_EQ(try_completion(b.receive_cq, on_kernel() ? kGlance : kPatience).has_value(),
            !on_kernel());
}

TEST_F(Datagram, LongerThanTheMtu) {
  b.receive();
  if (on_kernel()) {
    EXPECT_EQ(a.run(message(4097)), IBV_WC_SUCCESS);
  } else {
    EXPECT_EQ(a.run(message(4097)), IBV_WC_LOC_LEN_ERR);
  }
  EXPECT_FALSE(try_completion(b.receive_cq));
}

TEST_F(Datagram, AFailedSendStopsOnlyTheSendQueue) {
  Work bad = message();
  bad.segments[0].addr -= 8;
  EXPECT_EQ(a.run(bad), unsent(IBV_WC_LOC_PROT_ERR));
  ASSERT_TRUE(a.reaches(on_kernel() ? IBV_QPS_ERR : IBV_QPS_SQE));
  EXPECT_EQ(a.run(message()), IBV_WC_WR_FLUSH_ERR);
  if (on_kernel()) return;
  a.receive();
  EXPECT_EQ(b.run(b.work().to(here, a.qp->qp_num)), IBV_WC_SUCCESS);
  EXPECT_EQ(a.received().status, IBV_WC_SUCCESS);
  a.move_to(IBV_QPS_RTS);
  EXPECT_EQ(a.run(message()), IBV_WC_SUCCESS);
}

TEST_F(Datagram, AReceiveWithoutRoomForTheGrhGetsNothing) {
  const auto before = b.copy(64);
  b.receive(1, 64);
  EXPECT_EQ(a.run(message(64)), IBV_WC_SUCCESS);
  if (like_soft_roce() && !on_later_kernel()) {
    EXPECT_EQ(b.received().status, IBV_WC_LOC_QP_OP_ERR);
  } else {
    EXPECT_FALSE(try_completion(b.receive_cq));
    EXPECT_EQ(b.copy(64), before);
  }
}

TEST_F(Datagram, AnAddressHandleOfAnotherDomainIsRefused) {
  ibv_ah_attr address = address_of(gid);
  ibv_ah* foreign = own(ibv_create_ah(other_pd(), &address), ibv_destroy_ah);
  EXPECT_EQ(a.run(message().to(foreign, b.qp->qp_num)), unsent(IBV_WC_LOC_QP_OP_ERR));
}

TEST_F(Datagram, AnAddressNeedsAGidAndAPortThatExist) {
  const auto is_refused = [&](auto spoil) {
    ibv_ah_attr address = address_of(gid);
    address.is_global = 1;
    spoil(address);
    ibv_ah* made = ibv_create_ah(pd, &address);
    if (made != nullptr) own(made, ibv_destroy_ah);
    return made == nullptr;
  };
  EXPECT_EQ(is_refused([](ibv_ah_attr& address) { address.is_global = 0; }), !is_infiniband());
  EXPECT_TRUE(is_refused([](ibv_ah_attr& address) { address.port_num = 2; }));
  EXPECT_TRUE(is_refused([](ibv_ah_attr& address) { address.grh.sgid_index = 99; }));
}

TEST_F(Datagram, MulticastReachesEachMemberOnce) {
  ibv_gid group{};
  ASSERT_EQ(inet_pton(AF_INET6, is_infiniband() ? "ff12::123" : "::ffff:239.1.2.3", group.raw), 1);
  const std::uint16_t lid = is_infiniband() ? kMulticastLid : 0;
  const End c = datagram_end();
  for (const End& member : {b, b, c}) {
    ASSERT_EQ(ibv_attach_mcast(member.qp, &group, lid), 0);
    member.receive();
  }
  EXPECT_EQ(destroy(c.qp), EBUSY);
  if (!on_kernel()) {  // Where only membership is tested
    const Work to_all = a.work().to(address_handle(group), 0xffffff);
    ASSERT_EQ(a.run(to_all), IBV_WC_SUCCESS);
    EXPECT_EQ(b.received().src_qp, a.qp->qp_num);
    EXPECT_EQ(c.received().src_qp, a.qp->qp_num);
    EXPECT_EQ(c.copy(64, kGrhSize), a.copy(64));
    ASSERT_EQ(ibv_detach_mcast(b.qp, &group, lid), 0);
    ASSERT_EQ(a.run(to_all), IBV_WC_SUCCESS);
    EXPECT_FALSE(try_completion(b.receive_cq));
  } else {
    ASSERT_EQ(ibv_detach_mcast(b.qp, &group, lid), 0);
  }
  EXPECT_EQ(ibv_detach_mcast(b.qp, &group, lid), EINVAL);
  EXPECT_EQ(ibv_detach_mcast(c.qp, &group, lid), 0);
  EXPECT_EQ(ibv_attach_mcast(end().qp, &group, lid), EINVAL) << "an RC QP";
}

}  // namespace
}  // namespace verbs_suite
