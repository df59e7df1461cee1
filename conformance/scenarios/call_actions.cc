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

}  // namespace
}  // namespace scenarios
