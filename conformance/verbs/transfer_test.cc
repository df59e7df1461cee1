// Operations that succeed, on RC and UC.
#include <arpa/inet.h>

#include "suite.h"

namespace verbs_suite {
namespace {

constexpr std::uint32_t kLengths[] = {0, 1, 1023, 1024, 1025, 2048, kRegionSize};
constexpr ibv_qp_type kConnected[] = {IBV_QPT_RC, IBV_QPT_UC};

using Transfer = Verbs;

TEST_F(Transfer, SendsOfEveryLengthAroundTheMtu) {
  for (const ibv_qp_type type : kConnected) {
    if (is_iwarp() && type != IBV_QPT_RC) continue;
    for (const std::uint32_t length : kLengths) {
      SCOPED_TRACE(testing::Message() << "QP type " << type << ", length " << length);
      const auto [a, b] = pair({.type = type});
      const auto beyond = b.copy(kRegionSize - length, length);
      b.receive(7);
      a.post(a.work(IBV_WR_SEND, length).id(5));
      const ibv_wc sent = a.sent();
      const ibv_wc got = b.received();
      EXPECT_EQ(std::tuple(sent.status, sent.opcode, sent.wr_id, sent.qp_num),
                std::tuple(IBV_WC_SUCCESS, IBV_WC_SEND, 5U, a.qp->qp_num));
      EXPECT_EQ(std::tuple(got.status, got.opcode, got.wr_id, got.qp_num),
                std::tuple(IBV_WC_SUCCESS, IBV_WC_RECV, 7U, b.qp->qp_num));
      EXPECT_EQ(got.byte_len, length);
      EXPECT_EQ(b.copy(length), a.copy(length));
      EXPECT_EQ(b.copy(kRegionSize - length, length), beyond);
    }
  }
}

TEST_F(Transfer, ImmediateDataComesWithSendsAndWrites) {
  for (const ibv_qp_type type : kConnected) {
    for (const ibv_wr_opcode opcode : {IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE_WITH_IMM}) {
      const auto [a, b] = pair({.type = type});
      b.receive();
      Work work = a.work(opcode, 3000).at(b);
      work.wr.imm_data = htonl(0x01020304);
      ASSERT_EQ(a.run(work), IBV_WC_SUCCESS);
      const ibv_wc got = b.received();
      EXPECT_EQ(got.opcode,
                opcode == IBV_WR_SEND_WITH_IMM ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM);
      EXPECT_NE(got.wc_flags & IBV_WC_WITH_IMM, 0U);
      EXPECT_EQ(ntohl(got.imm_data), 0x01020304U);
      EXPECT_EQ(got.byte_len, 3000U);
      EXPECT_EQ(b.copy(3000), a.copy(3000));
    }
  }
}

TEST_F(Transfer, WritesAndReadsOfEveryLength) {
  const auto [a, b] = pair();
  for (const std::uint32_t length : kLengths) {
    const Region source = region();
    const Region sink = region();
    ASSERT_EQ(a.run(Work(IBV_WR_RDMA_WRITE, {source.segment(length)}).at(b)), IBV_WC_SUCCESS);
    a.post(Work(IBV_WR_RDMA_READ, {sink.segment(length)}).at(b));
    const ibv_wc read = a.sent();
    EXPECT_EQ(std::tuple(read.status, read.opcode, read.byte_len),
              std::tuple(IBV_WC_SUCCESS, IBV_WC_RDMA_READ, length));
    EXPECT_EQ(sink.copy(length), source.copy(length));
  }
  EXPECT_FALSE(try_completion(b.receive_cq));
}

TEST_F(Transfer, SegmentsAreGatheredAndScatteredInOrder) {
  const auto [a, b] = pair();
  ASSERT_EQ(b.try_receive({b.segment(10, 8000), b.segment(2990)}), 0);
  ASSERT_EQ(a.run(Work(IBV_WR_SEND, {a.segment(1500, 5000), a.segment(0), a.segment(1500)})),
            IBV_WC_SUCCESS);
  EXPECT_EQ(b.received().byte_len, 3000U);
  EXPECT_EQ(b.copy(10, 8000), a.copy(10, 5000));
  EXPECT_EQ(b.copy(1490), a.copy(1490, 5010));
  EXPECT_EQ(b.copy(1500, 1490), a.copy(1500));
}

TEST_F(Transfer, OperationsOfNoBytesNeedNoKeys) {
  const auto [a, b] = pair();
  ASSERT_EQ(b.try_receive({}), 0);
  EXPECT_EQ(a.run(Work(IBV_WR_SEND, {})), IBV_WC_SUCCESS);
  EXPECT_EQ(b.received().byte_len, 0U);
  EXPECT_EQ(a.run(Work(IBV_WR_RDMA_WRITE, {}).at(0, 0)), IBV_WC_SUCCESS);
  EXPECT_EQ(a.run(Work(IBV_WR_RDMA_READ, {}).at(0, 0)), IBV_WC_SUCCESS);
}

TEST_F(Transfer, InlineDataIsTakenAtThePostAndNeedsNoKey) {
  const auto [a, b] = pair();
  const auto original = a.copy(64);
  Work work = a.work().flags(IBV_SEND_INLINE | IBV_SEND_SIGNALED);
  work.segments[0].lkey = 0;
  if (is_iwarp()) b.receive();
  a.post(work);  // Elsewhere it cannot get through before there is a receive.
  ++a.word();
  if (!is_iwarp()) b.receive();
  EXPECT_EQ(b.received().status, IBV_WC_SUCCESS);
  EXPECT_EQ(b.copy(64), original);
  EXPECT_EQ(
      a.try_post(a.work(IBV_WR_SEND, a.capacities.max_inline_data + 1).flags(IBV_SEND_INLINE)),
      unpostable());
}

TEST_F(Transfer, AtomicsReturnTheOldValue) {
  const auto [a, b] = pair();
  const auto apply = [&, from = a, to = b](ibv_wr_opcode opcode, std::uint64_t first,
                                           std::uint64_t swap) {
    Work work = from.work(opcode, 8).at(to);
    work.wr.wr.atomic.compare_add = first;
    work.wr.wr.atomic.swap = swap;
    EXPECT_EQ(from.run(work), IBV_WC_SUCCESS);
    return std::pair<std::uint64_t, std::uint64_t>(from.word(), to.word());
  };
  using Values = std::pair<std::uint64_t, std::uint64_t>;
  b.word() = 40;
  EXPECT_EQ(apply(IBV_WR_ATOMIC_FETCH_AND_ADD, 2, 0), Values(40, 42));
  EXPECT_EQ(apply(IBV_WR_ATOMIC_CMP_AND_SWP, 41, 7), Values(42, 42));
  EXPECT_EQ(apply(IBV_WR_ATOMIC_CMP_AND_SWP, 42, 7), Values(42, 7));
  EXPECT_EQ(apply(IBV_WR_ATOMIC_FETCH_AND_ADD, ~0ULL, 0), Values(7, 6));
}

TEST_F(Transfer, AFencedSendCarriesWhatTheReadBeforeItFetched) {
  const auto [a, b] = pair();
  const Region source = region();
  b.receive();
  a.post(a.work(IBV_WR_RDMA_READ, kRegionSize).at(source));
  a.post(a.work(IBV_WR_SEND, kRegionSize).flags(IBV_SEND_FENCE));
  EXPECT_EQ(b.received().status, IBV_WC_SUCCESS);
  EXPECT_EQ(b.copy(kRegionSize), source.copy(kRegionSize));
}

TEST_F(Transfer, MoreReadsThanMaxRdAtomicWaitTheirTurn) {
  const auto [a, b] = pair();
  for (std::uint64_t id = 0; id < 16; ++id) a.post(a.work(IBV_WR_RDMA_READ, 4096).at(b).id(id));
  for (std::uint64_t id = 0; id < 16; ++id) {
    const ibv_wc done = a.sent();
    EXPECT_EQ(std::pair(done.wr_id, done.status), std::pair(id, IBV_WC_SUCCESS));
  }
}

TEST_F(Transfer, OnlySignalledRequestsComplete) {
  const auto [a, b] = pair();
  a.post(a.work(IBV_WR_RDMA_WRITE).at(b).id(1).flags(0));
  a.post(a.work(IBV_WR_RDMA_WRITE).at(b).id(2));
  EXPECT_EQ(a.sent().wr_id, 2U);
  EXPECT_FALSE(try_completion(a.send_cq));
}

TEST_F(Transfer, ASendWaitsForItsReceive) {
  const auto [a, b] = pair();
  a.post(a.work());
  EXPECT_FALSE(try_completion(a.send_cq));
  b.receive();
  EXPECT_EQ(a.sent().status, IBV_WC_SUCCESS);
}

TEST_F(Transfer, ARegionCanHaveAnAddressOfItsOwn) {
  const auto [a, b] = pair();
  const std::uint64_t base = 0x7000'0000 + b.address() % getpagesize();
  const ibv_mr* mr =
      own(ibv_reg_mr_iova(pd, b.bytes.data(), kRegionSize, base, kFullAccess), ibv_dereg_mr);
  ASSERT_EQ(a.run(a.work(IBV_WR_RDMA_WRITE).at(base + 100, mr->rkey)), IBV_WC_SUCCESS);
  EXPECT_EQ(b.copy(64, 100), a.copy(64));
}

TEST_F(Transfer, ExtendedQpsPostInBatches) {
  const auto [a, b] =
      pair({.extended_operations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE});
  ibv_qp_ex* qp = ibv_qp_to_qp_ex(a.qp);
  qp->wr_flags = IBV_SEND_SIGNALED;
  b.receive();
  ibv_wr_start(qp);
  qp->wr_id = 1;
  ibv_wr_send(qp);
  ibv_wr_abort(qp);

  ibv_wr_start(qp);
  qp->wr_id = 2;
  ibv_wr_rdma_write(qp, b.mr->rkey, b.address(4096));
  ibv_wr_set_sge(qp, a.mr->lkey, a.address(), 2000);
  qp->wr_id = 3;
  qp->wr_flags |= IBV_SEND_INLINE;
  ibv_wr_send(qp);
  ibv_wr_set_inline_data(qp, a.bytes.data(), 32);
  ASSERT_EQ(ibv_wr_complete(qp), 0);
  EXPECT_EQ(a.sent().wr_id, 2U);
  EXPECT_EQ(a.sent().wr_id, 3U);
  EXPECT_EQ(b.received().byte_len, 32U);
  EXPECT_EQ(b.copy(32), a.copy(32));
  EXPECT_EQ(b.copy(2000, 4096), a.copy(2000));
}

TEST_F(Transfer, AtomicWrite) {
#ifdef WITHOUT_ATOMIC_WRITE
  GTEST_SKIP() << "rdma-core has atomic write from release 44";
#else
  if (on_kernel() && !on_later_kernel()) GTEST_SKIP() << "Linux 6.1 has no atomic write";
  const auto [a, b] = pair({.extended_operations = IBV_QP_EX_WITH_ATOMIC_WRITE});
  const auto write = [&, from = a, to = b](std::uint32_t offset) {
    ibv_qp_ex* qp = ibv_qp_to_qp_ex(from.qp);
    qp->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_start(qp);
    ibv_wr_atomic_write(qp, to.mr->rkey, to.address(offset), &from.word());
    must(ibv_wr_complete(qp), "ibv_wr_complete");
    return from.sent().status;
  };
  EXPECT_EQ(write(8), IBV_WC_SUCCESS);
  EXPECT_EQ(b.word(8), a.word());
  EXPECT_EQ(write(4), IBV_WC_REM_INV_REQ_ERR);
#endif
}

TEST_F(Transfer, UcDropsWhatItCannotPlaceAndGoesOn) {
  const auto [a, b] = pair({.type = IBV_QPT_UC});
  EXPECT_EQ(a.run(a.work(IBV_WR_SEND, 3000)), IBV_WC_SUCCESS);
  EXPECT_EQ(a.run(a.work(IBV_WR_RDMA_WRITE).at(b.address(), b.mr->rkey + 1)), IBV_WC_SUCCESS);
  EXPECT_NE(b.word(), a.word());
  EXPECT_EQ(a.run(a.work(IBV_WR_RDMA_WRITE).at(b)), IBV_WC_SUCCESS);
  EXPECT_TRUE(comes_true([from = a, to = b] { return to.copy(64) == from.copy(64); }));
  EXPECT_TRUE(delivers(a, b));
}

}  // namespace
}  // namespace verbs_suite
