// Memory windows of both types, and invalidation.
#include "suite.h"

namespace verbs_suite {
namespace {

constexpr std::uint32_t kStart = 1024;
constexpr std::uint32_t kSize = 512;

// `b` opens a window on its region, and `a` writes through it.
class Windows : public Verbs {
 protected:
  Windows() { std::tie(a, b) = pair(); }

  std::uint32_t bind(ibv_mw* mw, std::uint32_t length = kSize,
                     unsigned access = IBV_ACCESS_REMOTE_WRITE) {
    const Work work(mw, b, kStart, length, access);
    if (mw->type == IBV_MW_TYPE_1) {
      ibv_mw_bind request{0, IBV_SEND_SIGNALED, work.wr.bind_mw.bind_info};
      must(ibv_bind_mw(b.qp, mw, &request), "ibv_bind_mw");
    } else {
      b.post(work);
      mw->rkey = work.wr.bind_mw.rkey;
    }
    const ibv_wc done = b.sent();
    EXPECT_EQ(std::pair(done.status, done.opcode), std::pair(IBV_WC_SUCCESS, IBV_WC_BIND_MW));
    return mw->rkey;
  }

  ibv_wc_status write(std::uint32_t key, std::uint32_t offset = kStart) const {
    const ibv_wc_status status = a.run(a.work(IBV_WR_RDMA_WRITE).at(b.address(offset), key));
    // On iWARP, only the end of the connection shows a refusal.
    const bool ended = is_iwarp() && a.run(Work(IBV_WR_RDMA_READ, {})) == IBV_WC_WR_FLUSH_ERR;
    return ended ? IBV_WC_REM_ACCESS_ERR : status;
  }

  End a;
  End b;
};

TEST_F(Windows, GiveAccessToTheirRangeAndNoFurther) {
  for (const ibv_mw_type type : {IBV_MW_TYPE_1, IBV_MW_TYPE_2}) {
    for (const std::uint32_t outside : {kStart - 1, kStart + kSize - 63}) {
      std::tie(a, b) = pair();
      const std::uint32_t key = bind(window(type));
      EXPECT_EQ(write(key, kStart + kSize - 64), IBV_WC_SUCCESS);
      EXPECT_EQ(b.copy(64, kStart + kSize - 64), a.copy(64));
      EXPECT_EQ(write(key, outside), on_kernel() ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
    }
  }
}

TEST_F(Windows, GiveOnlyTheirOwnRights) {
  EXPECT_EQ(write(bind(window(IBV_MW_TYPE_1), kSize, IBV_ACCESS_REMOTE_READ)),
            IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Windows, GiveNothingBeforeTheyAreBound) {
  EXPECT_EQ(write(window(IBV_MW_TYPE_1)->rkey), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Windows, ARebindRevokesTheOldKey) {
  ibv_mw* mw = window(IBV_MW_TYPE_1);
  const std::uint32_t old = bind(mw);
  EXPECT_EQ(write(bind(mw)), IBV_WC_SUCCESS);
  EXPECT_EQ(write(old), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Windows, ABindOfNoBytesUnbindsAndFreesTheRegion) {
  ibv_mw* mw = window(IBV_MW_TYPE_1);
  bind(mw);
  EXPECT_NE(destroy(b.mr), 0);
  EXPECT_EQ(write(bind(mw, 0)), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(destroy(b.mr), 0);
}

TEST_F(Windows, OnlyType2IsTiedToItsQp) {
  const std::uint32_t loose = bind(window(IBV_MW_TYPE_1));
  const std::uint32_t tied = bind(window(IBV_MW_TYPE_2));
  a = pair().first;
  EXPECT_EQ(write(loose), IBV_WC_SUCCESS);
  EXPECT_EQ(write(tied), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Windows, Type2CanBeZeroBased) {
  const std::uint32_t key =
      bind(window(IBV_MW_TYPE_2), kSize, IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_ZERO_BASED);
  ASSERT_EQ(a.run(a.work(IBV_WR_RDMA_WRITE).at(8, key)), IBV_WC_SUCCESS);
  EXPECT_EQ(b.copy(64, kStart + 8), a.copy(64));
}

TEST_F(Windows, LocalInvalidationRevokesAndAllowsANewBind) {
  ibv_mw* mw = window(IBV_MW_TYPE_2);
  const std::uint32_t first = bind(mw);
  b.post(Work(IBV_WR_LOCAL_INV, {}).invalidating(first));
  const ibv_wc done = b.sent();
  EXPECT_EQ(std::pair(done.status, done.opcode), std::pair(IBV_WC_SUCCESS, IBV_WC_LOCAL_INV));
  EXPECT_EQ(write(bind(mw)), IBV_WC_SUCCESS);
  EXPECT_EQ(write(first), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Windows, RemoteInvalidationRevokesAndIsReported) {
  const std::uint32_t key = bind(window(IBV_MW_TYPE_2));
  b.receive();
  ASSERT_EQ(a.run(a.work(IBV_WR_SEND_WITH_INV).invalidating(key)), IBV_WC_SUCCESS);
  const ibv_wc got = b.received();
  EXPECT_EQ((got.wc_flags & IBV_WC_WITH_INV) != 0, !on_kernel());
  EXPECT_EQ(got.invalidated_rkey, key);
  EXPECT_EQ(write(key), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Windows, Type1CannotBeInvalidated) {
  const std::uint32_t key = bind(window(IBV_MW_TYPE_1));
  EXPECT_EQ(b.run(Work(IBV_WR_LOCAL_INV, {}).invalidating(key)),
            unsent(on_kernel() ? IBV_WC_LOC_QP_OP_ERR : IBV_WC_MW_BIND_ERR));
}

TEST_F(Windows, Type2MustBeInvalidatedBeforeARebind) {
  ibv_mw* mw = window(IBV_MW_TYPE_2);
  bind(mw);
  EXPECT_EQ(b.run(Work(mw, b, 0, kSize, IBV_ACCESS_REMOTE_READ)), unsent(IBV_WC_MW_BIND_ERR));
}

TEST_F(Windows, ABindNeedsASuitableRegion) {
  const auto attempt = [&](const Region& target, std::uint32_t offset) {
    return pair().first.run(
        Work(window(IBV_MW_TYPE_2), target, offset, kSize, IBV_ACCESS_REMOTE_WRITE));
  };
  EXPECT_EQ(attempt(region(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND), 0), IBV_WC_SUCCESS);
  EXPECT_EQ(attempt(region(IBV_ACCESS_LOCAL_WRITE), 0), unsent(IBV_WC_MW_BIND_ERR));
  EXPECT_EQ(attempt(region(IBV_ACCESS_MW_BIND), 0), unsent(IBV_WC_MW_BIND_ERR));
  EXPECT_EQ(attempt(region(), kRegionSize - kSize + 1), unsent(IBV_WC_MW_BIND_ERR));
  EXPECT_EQ(attempt(region(kFullAccess, other_pd()), 0), unsent(IBV_WC_MW_BIND_ERR));
}

TEST_F(Windows, DeallocationRevokes) {
  ibv_mw* mw = window(IBV_MW_TYPE_2);
  const std::uint32_t key = bind(mw);
  ASSERT_EQ(destroy(mw), 0);
  EXPECT_EQ(write(key), IBV_WC_REM_ACCESS_ERR);
}

}  // namespace
}  // namespace verbs_suite
