// The actions on calls: fail, stall and limit.
#include <fabric-sim/gtest.h>

#include "harness/dat_end.h"
#include "harness/verbs_end.h"

namespace scenarios {
namespace {

using namespace std::chrono_literals;
using fabric_sim::Fault;

TEST(Fail, FollowsEachCallsConvention) {
  play({}, [](Partner&) {
    const VerbsDevice device;
    const Fault pointer("fail call=ibv_alloc_pd errno=EPERM nth=1");
    EXPECT_EQ(ibv_alloc_pd(device.context()), nullptr);
    EXPECT_EQ(errno, EPERM);
    ibv_pd* pd = made(ibv_alloc_pd(device.context()), "ibv_alloc_pd");

    const Fault number("fail call=ibv_dealloc_pd errno=EBUSY nth=1");
    EXPECT_EQ(ibv_dealloc_pd(pd), EBUSY);
    EXPECT_EQ(ibv_dealloc_pd(pd), 0) << "the call was not made, so the PD was still there";

    const Fault count("fail call=ibv_poll_cq nth=1");
    ibv_wc completion{};
    EXPECT_LT(ibv_poll_cq(device.cq(), 1, &completion), 0);

    const Fault minus_one("fail call=rdma_create_id errno=EMFILE");
    rdma_cm_id* id = nullptr;
    EXPECT_EQ(rdma_create_id(nullptr, &id, nullptr, RDMA_PS_TCP), -1);
    EXPECT_EQ(errno, EMFILE);
  });
}

TEST(Fail, NamesTheRequestThatWasNotPosted) {
  play(fault("fail call=ibv_post_recv"), [](Partner&) {
    const VerbsDevice device;
    ibv_qp_init_attr attributes = device.qp_attributes(IBV_QPT_RC);
    ibv_qp* qp = made(ibv_create_qp(device.pd(), &attributes), "ibv_create_qp");
    ibv_recv_wr request{};
    ibv_recv_wr* refused = nullptr;
    EXPECT_EQ(ibv_post_recv(qp, &request, &refused), ENOMEM);
    EXPECT_EQ(refused, &request);
    EXPECT_EQ(ibv_destroy_qp(qp), 0);
  });
}

TEST(Fail, ForgesADatResultOrProvokesOne) {
  play({}, [](Partner& server) {
    DatEnd end(server);
    {
      const Fault forged("fail call=dat_lmr_create return=DAT_MODEL_NOT_SUPPORTED");
      EXPECT_EQ(end.try_to_register(end.messages().all()), DAT_MODEL_NOT_SUPPORTED);
    }
    for (const char* rule : {"fail call=ibv_reg_mr", "fail call=malloc"}) {
      const Fault beneath(rule);
      EXPECT_EQ(end.try_to_register(end.messages().all()), DAT_INSUFFICIENT_RESOURCES) << rule;
    }
    EXPECT_EQ(end.try_to_register(end.messages().all()), DAT_SUCCESS);
  });
}

TEST(Stall, MakesTheCallLate) {
  play(fault("stall call=ibv_query_port by=50ms"), [](Partner&) {
    const VerbsDevice device;
    const Clock::time_point start = Clock::now();
    EXPECT_EQ(device.port_state(), IBV_PORT_ACTIVE);
    EXPECT_GE(Clock::now() - start, 50ms);
  });
}

TEST(Limit, ShowsInQueriesAndBites) {
  play(fault("limit max_qp=1 max_cqe=500"), [](Partner&) {
    const VerbsDevice device;
    ibv_device_attr_ex limits{};
    ASSERT_EQ(ibv_query_device_ex(device.context(), nullptr, &limits), 0);
    EXPECT_EQ(limits.orig_attr.max_qp, 1);
    EXPECT_EQ(limits.orig_attr.max_cqe, 500);
    EXPECT_EQ(ibv_create_cq(device.context(), 501, nullptr, nullptr, 0), nullptr);
    EXPECT_EQ(errno, EINVAL);

    ibv_qp_init_attr attributes = device.qp_attributes(IBV_QPT_RC);
    for (int round = 0; round < 2; ++round) {
      ibv_qp* qp = made(ibv_create_qp(device.pd(), &attributes), "ibv_create_qp");
      EXPECT_EQ(ibv_create_qp(device.pd(), &attributes), nullptr);
      EXPECT_EQ(errno, ENOMEM);
      EXPECT_EQ(ibv_destroy_qp(qp), 0);
    }
  });
}

// A limit of one more than is held lets in one object, and shows in the query.
template <typename Make, typename Object>
void allows_one_more(const VerbsDevice& device, const std::string& limit, int held,
                     int ibv_device_attr::*shown, Make make, int (*destroy)(Object*)) {
  SCOPED_TRACE(limit);
  const Fault rule("limit " + limit + "=" + std::to_string(held + 1));
  Object* object = made(make(), "the last that fits");
  EXPECT_EQ(make(), nullptr);
  EXPECT_EQ(errno, ENOMEM);
  EXPECT_EQ(destroy(object), 0);
  ibv_device_attr limits{};
  ASSERT_EQ(ibv_query_device(device.context(), &limits), 0);
  EXPECT_EQ(limits.*shown, held + 1);
}

TEST(Limit, HasAKeyForEachKindOfObject) {
  play({}, [](Partner&) {
    VerbsDevice device;  // which has a PD, a region and a CQ
    ibv_context* context = device.context();
    ibv_pd* pd = device.pd();
    ibv_srq_init_attr srq{.attr = {.max_wr = 1, .max_sge = 1}};
    ibv_ah_attr path{.grh = {.sgid_index = 1, .hop_limit = 1}, .is_global = 1, .port_num = 1};
    check_call(ibv_query_gid(context, 1, 1, &path.grh.dgid), "ibv_query_gid");

    using Attr = ibv_device_attr;
    const auto new_pd = [&] { return ibv_alloc_pd(context); };
    const auto new_mr = [&] { return ibv_reg_mr(pd, device.messages().all().data(), 1, 0); };
    const auto new_cq = [&] { return ibv_create_cq(context, 1, nullptr, nullptr, 0); };
    const auto new_srq = [&] { return ibv_create_srq(pd, &srq); };
    const auto new_mw = [&] { return ibv_alloc_mw(pd, IBV_MW_TYPE_1); };
    const auto new_ah = [&] { return ibv_create_ah(pd, &path); };
    allows_one_more(device, "max_pd", 1, &Attr::max_pd, new_pd, ibv_dealloc_pd);
    allows_one_more(device, "max_mr", 1, &Attr::max_mr, new_mr, ibv_dereg_mr);
    allows_one_more(device, "max_cq", 1, &Attr::max_cq, new_cq, ibv_destroy_cq);
    allows_one_more(device, "max_srq", 0, &Attr::max_srq, new_srq, ibv_destroy_srq);
    allows_one_more(device, "max_mw", 0, &Attr::max_mw, new_mw, ibv_dealloc_mw);
    allows_one_more(device, "max_ah", 0, &Attr::max_ah, new_ah, ibv_destroy_ah);

    for (const char* rule : {"limit max_qp_wr=199", "limit max_sge=1"}) {
      const Fault too_small(rule);
      ibv_qp_init_attr attributes = device.qp_attributes(IBV_QPT_RC);
      EXPECT_EQ(ibv_create_qp(pd, &attributes), nullptr) << rule;
      EXPECT_EQ(errno, EINVAL) << rule;
    }
  });
}

}  // namespace
}  // namespace scenarios
