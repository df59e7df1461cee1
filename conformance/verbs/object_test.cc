// Making and destroying objects: limits, objects in use, and bad handles.
#include <sys/mman.h>

#include <set>

#include "suite.h"

namespace verbs_suite {
namespace {

using Objects = Verbs;

// The errno of a call that makes an object; zero if it did.
int refusal(const void* object) { return object == nullptr ? errno : 0; }

TEST_F(Objects, ThereIsOneActivePort) {
  EXPECT_EQ(own_port.state, IBV_PORT_ACTIVE);
  EXPECT_EQ(own_port.link_layer,
            own_port.lid != 0 ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET);
  EXPECT_EQ(ibv_query_port(context, 2, &own_port), EINVAL);
  __be16 pkey = 0;
  ASSERT_EQ(ibv_query_pkey(context, 1, 0, &pkey) == 0, !is_iwarp());
  EXPECT_EQ(pkey, is_iwarp() ? 0 : 0xffff);
  ibv_device_attr_ex extended{};
  ASSERT_EQ(ibv_query_device_ex(context, nullptr, &extended), 0);
  EXPECT_EQ(extended.orig_attr.node_guid, ibv_get_device_guid(context->device));
}

TEST_F(Objects, TheLimitsAreThoseOfTheProfile) {
  using Limits = std::tuple<int, int, int>;
  const Limits wanted = like_soft_roce() ? Limits(1'048'576, 32, 32'767)
                                         : Limits(is_mlx5() ? 32'768 : 32'767, 30, 4'194'303);
  EXPECT_EQ(Limits(limits.max_qp_wr, limits.max_sge, limits.max_cqe), wanted);
}

TEST_F(Objects, TheLimitsAreEnforced) {
  const auto qp_refusal = [&, both = cq()](ibv_qp_cap capacities) {
    ibv_qp_init_attr wanted{
        .send_cq = both, .recv_cq = both, .cap = capacities, .qp_type = IBV_QPT_RC};
    ibv_qp* made = ibv_create_qp(pd, &wanted);
    return made == nullptr ? errno : ibv_destroy_qp(made);
  };
  const std::uint32_t requests = limits.max_qp_wr;
  const std::uint32_t segments = limits.max_sge;
  EXPECT_EQ(qp_refusal({1, 1, segments, segments}), 0);
  EXPECT_EQ(qp_refusal({requests + 1, 1, 1, 1}), EINVAL);
  EXPECT_EQ(qp_refusal({1, requests + 1, 1, 1}), EINVAL);
  EXPECT_EQ(qp_refusal({1, 1, segments + 1, 1}), EINVAL);
  EXPECT_EQ(qp_refusal({1, 1, 1, segments + 1}), EINVAL);
  EXPECT_EQ(qp_refusal({1, 1, 1, 1, 4096}), EINVAL);

  EXPECT_EQ(refusal(ibv_create_cq(context, 0, nullptr, nullptr, 0)), EINVAL);
  EXPECT_EQ(refusal(ibv_create_cq(context, limits.max_cqe + 1, nullptr, nullptr, 0)), EINVAL);
  EXPECT_EQ(refusal(ibv_create_cq(context, 1, nullptr, nullptr, context->num_comp_vectors)),
            EINVAL);
  EXPECT_EQ(ibv_resize_cq(cq(), limits.max_cqe + 1), EINVAL);
  ibv_srq_init_attr deep{.attr = {limits.max_srq_wr + 1U, 1}};
  EXPECT_EQ(refusal(ibv_create_srq(pd, &deep)), EINVAL);
  ibv_srq_init_attr wide{.attr = {1, limits.max_srq_sge + 1U}};
  EXPECT_EQ(refusal(ibv_create_srq(pd, &wide)), EINVAL);
}

TEST_F(Objects, RegistrationChecksTheMemoryAndTheRights) {
  const std::size_t page = getpagesize();
  auto* pages =
      static_cast<char*>(mmap(nullptr, 3 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  EXPECT_EQ(destroy(own(ibv_reg_mr(pd, pages, page, IBV_ACCESS_REMOTE_READ), ibv_dereg_mr)), 0);
  EXPECT_EQ(refusal(ibv_reg_mr(pd, pages, page, IBV_ACCESS_LOCAL_WRITE)), EFAULT);
  EXPECT_EQ(refusal(ibv_reg_mr(pd, pages, page, IBV_ACCESS_REMOTE_WRITE)), EINVAL);
  EXPECT_EQ(refusal(ibv_reg_mr(pd, pages, page, IBV_ACCESS_REMOTE_ATOMIC)), EINVAL);
  munmap(pages + page, page);
  EXPECT_EQ(refusal(ibv_reg_mr(pd, pages, 3 * page, 0)), EFAULT);
  munmap(pages, page);
  munmap(pages + 2 * page, page);
}

TEST_F(Objects, ARegionOfNoBytesIsRefusedOnlyAtTheStartOfAPage) {
  const std::uint32_t page = getpagesize();
  const Region pages = region(0, pd, 2 * page);
  std::uint8_t* start = &pages.bytes[-pages.address() % page];
  EXPECT_EQ(refusal(ibv_reg_mr(pd, start, 0, kFullAccess)), EINVAL);
  EXPECT_EQ(refusal(ibv_reg_mr(pd, nullptr, 0, kFullAccess)), EINVAL);

  const Region empty{own(ibv_reg_mr(pd, start + 8, 0, kFullAccess), ibv_dereg_mr), {start + 8, 0}};
  const auto [a, b] = pair();
  EXPECT_EQ(a.run(Work(IBV_WR_RDMA_WRITE, {empty.segment(0)}).at(empty)), IBV_WC_SUCCESS);
  EXPECT_EQ(a.run(a.work(IBV_WR_RDMA_READ, 1).at(empty)),
            refused(IBV_WR_RDMA_READ, IBV_WC_REM_ACCESS_ERR));
  EXPECT_EQ(pair().first.run(Work(IBV_WR_RDMA_WRITE, {empty.segment(1)}).at(b)),
            unsent(IBV_WC_LOC_PROT_ERR));
}

TEST_F(Objects, NoneIsDestroyedWhileInUse) {
  ibv_comp_channel* channel = completion_channel();
  ibv_srq* shared = srq(4);
  const End a = end({.srq = shared, .channel = channel});
  for (void* used : std::vector<void*>{pd, channel, shared, a.send_cq, a.receive_cq}) {
    EXPECT_EQ(destroy(used), EBUSY);
  }
  for (void* object : std::vector<void*>{a.qp, a.send_cq, a.receive_cq, channel, shared}) {
    EXPECT_EQ(destroy(object), 0);
  }
  void* user = a.mr;
  for (const auto& make : std::vector<std::function<void*()>>{
           [&] { return window(IBV_MW_TYPE_1); },
           [&]() -> void* {
             return is_iwarp() ? region().mr : static_cast<void*>(address_handle(gid));
           },
           [&] { return srq(1); }}) {
    EXPECT_EQ(destroy(std::exchange(user, make())), 0);
    EXPECT_EQ(destroy(pd), EBUSY);
  }
  EXPECT_EQ(destroy(user), 0);
  EXPECT_EQ(destroy(pd), 0);
}

TEST_F(Objects, AStaleOrMistakenHandleIsRefused) {
  const End a = end();
  ibv_pd* gone = other_pd();
  ibv_pd forged = *gone;
  ASSERT_EQ(destroy(gone), 0);
  for (const std::uint32_t handle : {forged.handle, a.send_cq->handle, 0x7fffffffU}) {
    forged.handle = handle;
    EXPECT_EQ(refusal(ibv_reg_mr(&forged, a.bytes.data(), 8, 0)),
              handle == a.send_cq->handle ? EINVAL : ENOENT);
  }
  const std::uint32_t handle = std::exchange(a.qp->handle, pd->handle);
  EXPECT_NE(destroy(a.qp), 0);
  a.qp->handle = handle;
}

TEST_F(Objects, OnlyStrictReusesQpNumbersEarly) {
  ibv_cq* both = cq();
  std::set<std::uint32_t> numbers;
  for (int i = 0; i < 200; ++i) {
    ibv_qp_init_attr wanted{
        .send_cq = both, .recv_cq = both, .cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC};
    ibv_qp* qp = must(ibv_create_qp(pd, &wanted), "ibv_create_qp");
    numbers.insert(qp->qp_num);
    ASSERT_EQ(ibv_destroy_qp(qp), 0);
  }
  EXPECT_EQ(numbers.size() < 200, kind() == Kind::kStrict);
}

// A million calls, so it runs only when asked for.
TEST_F(Objects, DISABLED_MaxPdIsEnforced) {
  std::vector<ibv_pd*> more(limits.max_pd - 1);
  for (ibv_pd*& domain : more) domain = must(ibv_alloc_pd(context), "ibv_alloc_pd");
  EXPECT_EQ(refusal(ibv_alloc_pd(context)), ENOMEM);
  for (ibv_pd* domain : more) must(ibv_dealloc_pd(domain), "ibv_dealloc_pd");
  EXPECT_NE(other_pd(), nullptr);
}

TEST_F(Objects, TwoContextsReachEachOtherButShareNoKeys) {
  Bench other;
  const End a = end();
  const End b = other.end();
  if (is_iwarp()) {
    connect_by_cm(a, b);
  } else {
    connect(a, b.qp->qp_num);
    other.connect(b, a.qp->qp_num);
  }
  EXPECT_TRUE(delivers(a, b));
  EXPECT_EQ(a.run(Work(IBV_WR_RDMA_READ, {b.segment(8)}).at(b)), IBV_WC_LOC_PROT_ERR);
}

}  // namespace
}  // namespace verbs_suite
