// Failures from the field that come from the adapter or its host.
#include <fabric-sim/gtest.h>
#include <sys/resource.h>

#include "harness/dat_end.h"
#include "harness/verbs_end.h"

namespace scenarios {
namespace {

// The ends have registered most of the recipe's 64 KiB already.
constexpr std::size_t kTooMuch = 32 << 10;
constexpr std::size_t kLittle = 1;

TEST(Memlock, Verbs) {
  play(recipe("memlock"), [](Partner&) {
    const VerbsDevice device(1);
    std::vector<std::uint8_t> memory(kTooMuch);
    for (int i = 0; i < 10; ++i) {
      ASSERT_EQ(ibv_reg_mr(device.pd(), memory.data(), kTooMuch, 0), nullptr);
      EXPECT_EQ(errno, ENOMEM);
      EXPECT_EQ(
          ibv_dereg_mr(made(ibv_reg_mr(device.pd(), memory.data(), kLittle, 0), "ibv_reg_mr")), 0);
    }
  });
}

TEST(Memlock, Dat) {
  play(recipe("memlock"), [](Partner& server) {
    const DatEnd end(server, 1);
    std::vector<std::uint8_t> memory(kTooMuch);
    for (int i = 0; i < 10; ++i) {
      EXPECT_EQ(end.try_to_register(memory), DAT_INSUFFICIENT_RESOURCES);
      EXPECT_EQ(end.try_to_register({memory.data(), kLittle}), DAT_SUCCESS);
    }
  });
}

// make(n) gives a queue of n entries. 5000 take more than half of the limit, and less than all.
template <typename Make, typename Queue>
void is_locked_memory(const char* kind, Make make, int (*destroy)(Queue*)) {
  SCOPED_TRACE(kind);
  for (int round = 0; round < 2; ++round) {
    Queue* first = made(make(5000), "the first");
    EXPECT_EQ(make(5000), nullptr);
    EXPECT_EQ(errno, ENOMEM);
    EXPECT_EQ(destroy(made(make(1), "a small one")), 0);
    EXPECT_EQ(destroy(first), 0);
  }
}

TEST(Memlock, CountsEachKindOfQueue) {
  play(fault("limit memlock=1M"), [](Partner&) {
    const VerbsDevice device(1);
    const auto cq = [&](int n) { return ibv_create_cq(device.context(), n, nullptr, nullptr, 0); };
    const auto extended_cq = [&](std::uint32_t n) {
      ibv_cq_init_attr_ex attributes{.cqe = n};
      return ibv_cq_ex_to_cq(ibv_create_cq_ex(device.context(), &attributes));
    };
    const auto srq = [&](std::uint32_t n) {
      ibv_srq_init_attr attributes{.attr = {.max_wr = n, .max_sge = 3}};
      return ibv_create_srq(device.pd(), &attributes);
    };
    const auto qp = [&](ibv_qp_cap cap) {
      ibv_qp_init_attr attributes = device.qp_attributes(IBV_QPT_RC);
      attributes.cap = cap;
      return ibv_create_qp(device.pd(), &attributes);
    };
    is_locked_memory("CQ", cq, ibv_destroy_cq);
    is_locked_memory("extended CQ", extended_cq, ibv_destroy_cq);
    is_locked_memory("SRQ", srq, ibv_destroy_srq);
    is_locked_memory(
        "sends",
        [&](std::uint32_t n) {
          return qp({n / 2 + 1, 1, 1, 1});
        },
        ibv_destroy_qp);
    is_locked_memory(
        "receives",
        [&](std::uint32_t n) {
          return qp({1, n, 1, 4});
        },
        ibv_destroy_qp);
  });
}

TEST(Memlock, FollowsAResize) {
  play(fault("limit memlock=1M"), [](Partner&) {
    const VerbsDevice device(1);
    ibv_srq_init_attr attributes{.attr = {.max_wr = 1, .max_sge = 3}};
    ibv_srq* srq = made(ibv_create_srq(device.pd(), &attributes), "ibv_create_srq");
    ibv_srq_attr larger{.max_wr = 5000};
    EXPECT_EQ(ibv_resize_cq(device.cq(), 20'000), ENOMEM);
    EXPECT_EQ(ibv_resize_cq(device.cq(), 5000), 0);
    EXPECT_EQ(ibv_modify_srq(srq, &larger, IBV_SRQ_MAX_WR), ENOMEM);
    EXPECT_EQ(ibv_resize_cq(device.cq(), 1), 0);
    EXPECT_EQ(ibv_modify_srq(srq, &larger, IBV_SRQ_MAX_WR), 0);
    EXPECT_EQ(ibv_resize_cq(device.cq(), 5000), ENOMEM);
    EXPECT_EQ(ibv_destroy_srq(srq), 0);
  });
}

TEST(Memlock, ShowsInEachFormOfGetrlimit) {
  play(fault("limit memlock=12K"), [](Partner&) {
    rlimit plain[2]{};
    rlimit64 wide[2]{};
    ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &plain[0]), 0);
    ASSERT_EQ(prlimit(0, RLIMIT_MEMLOCK, nullptr, &plain[1]), 0);
    ASSERT_EQ(getrlimit64(RLIMIT_MEMLOCK, &wide[0]), 0);
    ASSERT_EQ(prlimit64(getpid(), RLIMIT_MEMLOCK, nullptr, &wide[1]), 0);
    for (const rlim_t shown :
         {plain[0].rlim_cur, plain[1].rlim_max, wide[0].rlim_max, wide[1].rlim_cur}) {
      EXPECT_EQ(shown, 12U << 10);
    }
  });
}

TEST(PortFlap, VerbsLosesNothing) {
  // Short timeouts mend the loss soon, and 7 of them at 0.27 s outlast the flap by far.
  constexpr Tuning kTuning{.retries = 7, .ack_timeout = 16};
  play(
      recipe("port-flap"),
      [&](Partner& server) {
        VerbsEnd end(server, kTuning);
        end.connect();
        end.send(1, 11);
        end.completes(1, 11);
        EXPECT_EQ(end.next_async_event(), IBV_EVENT_PORT_ERR);
        end.send(12, 30);
        EXPECT_EQ(end.next_async_event(), IBV_EVENT_PORT_ACTIVE);
        EXPECT_EQ(end.next_async_event(), IBV_EVENT_GID_CHANGE);
        end.completes(12, 30);
        server.meet();
      },
      [&](Partner& client) {
        VerbsEnd end(client, kTuning);
        end.serve(30);
        end.receives(1, 30);
        client.meet();
      });
}

std::string gid_at(const VerbsDevice& device, int index) {
  ibv_gid gid{};
  check_call(ibv_query_gid(device.context(), 1, index, &gid), "ibv_query_gid");
  return {std::begin(gid.raw), std::end(gid.raw)};
}

TEST(PortFlap, VerbsQueriesChange) {
  play({}, [](Partner&) {
    const VerbsDevice device;
    const std::string gid = gid_at(device, 1);
    {
      const fabric_sim::Fault down("port-down node=1");
      EXPECT_EQ(device.next_async_event(), IBV_EVENT_PORT_ERR);
      EXPECT_EQ(device.port_state(), IBV_PORT_DOWN);
    }
    EXPECT_EQ(device.next_async_event(), IBV_EVENT_PORT_ACTIVE);
    EXPECT_EQ(device.next_async_event(), IBV_EVENT_GID_CHANGE);
    EXPECT_EQ(device.port_state(), IBV_PORT_ACTIVE);

    const fabric_sim::Fault new_slot("event type=GID_CHANGE node=1");
    EXPECT_EQ(device.next_async_event(), IBV_EVENT_GID_CHANGE);
    EXPECT_NE(gid_at(device, 1), gid);
    EXPECT_EQ(gid_at(device, 2), gid);
  });
}

TEST(DeviceRemoval, Verbs) {
  play(
      recipe("device-removal"),
      [](Partner& server) {
        VerbsEnd end(server);
        end.resolve();  // a second id, with no connection
        end.hears(RDMA_CM_EVENT_ADDR_RESOLVED);
        end.connect();
        end.write(1, 20);
        end.completes(1, 10);
        end.next_completion();
        end.hears(RDMA_CM_EVENT_DEVICE_REMOVAL);
        end.hears(RDMA_CM_EVENT_DEVICE_REMOVAL);
        EXPECT_EQ(end.next_async_event(), IBV_EVENT_DEVICE_FATAL);
        EXPECT_EQ(ibv_alloc_pd(end.context()), nullptr);
        server.meet();
      },
      verbs_server());
}

TEST(DeviceRemoval, Dat) {
  play(
      recipe("device-removal"),
      [](Partner& server) {
        DatEnd end(server);
        end.connect();
        end.write(1, 11);
        DatEnd::hears(end.async, DAT_ASYNC_ERROR_IA_CATASTROPHIC);
        DatEnd::hears(end.connection, DAT_CONNECTION_EVENT_BROKEN);
        EXPECT_NE(end.try_to_register(end.messages().all()), DAT_SUCCESS);
        server.meet();
      },
      dat_server());
}

}  // namespace
}  // namespace scenarios
