// Injected events, which must behave as the device's do, and the threads that wait for them.
#include <fabric-sim/gtest.h>
#include <fcntl.h>
#include <poll.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "harness/copies.h"
#include "harness/verbs_end.h"

namespace scenarios {
namespace {

using fabric_sim::Fault;

TEST(Event, WaitsForAConnectionAndBreaksIt) {
  play(
      fault("event type=QP_FATAL node=1"),
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        EXPECT_EQ(end.next_async_event(), IBV_EVENT_QP_FATAL);
        EXPECT_EQ(end.qp_state(), IBV_QPS_ERR);
        server.meet();
      },
      verbs_server());
}

TEST(Event, MustBeAcknowledgedBeforeItsQpCanGo) {
  play(
      fault("event type=PATH_MIG node=1"),
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        ibv_async_event event{};
        ASSERT_EQ(ibv_get_async_event(end.context(), &event), 0);
        EXPECT_EQ(event.element.qp, end.id()->qp);
        const Fault unread("event type=SQ_DRAINED node=1");
        await_readable(end.context()->async_fd, "the second event");

        std::atomic<bool> destroyed{false};
        std::jthread destroyer([&] {
          rdma_destroy_qp(end.id());
          destroyed = true;
        });
        std::this_thread::sleep_for(kQuiet);
        EXPECT_FALSE(destroyed);
        ibv_ack_async_event(&event);
        destroyer.join();
        EXPECT_FALSE(readable(end.context()->async_fd)) << "the unread event goes with its QP";
        server.meet();
      },
      verbs_server());
}

TEST(Event, DeviceFatalFailsCallsUntilItsRuleEnds) {
  play({}, [](Partner&) {
    const VerbsDevice device;
    {
      const Fault fatal("event type=DEVICE_FATAL");
      EXPECT_EQ(ibv_alloc_pd(device.context()), nullptr);
      EXPECT_EQ(errno, EIO);
      EXPECT_EQ(device.next_async_event(), IBV_EVENT_DEVICE_FATAL);
    }
    EXPECT_EQ(device.port_state(), IBV_PORT_ACTIVE);
  });
}

TEST(CmEvent, EndsItsStepAndLetsItBeTakenAgain) {
  play(fault("cm-event type=ROUTE_ERROR nth=1"), [](Partner& server) {
    VerbsEnd end(server);
    end.resolve();
    end.hears(RDMA_CM_EVENT_ADDR_RESOLVED);
    ASSERT_EQ(rdma_resolve_route(end.id(), 1000), 0);
    EXPECT_EQ(end.hears(RDMA_CM_EVENT_ROUTE_ERROR), -ETIMEDOUT);
    ASSERT_EQ(rdma_resolve_route(end.id(), 1000), 0);
    end.hears(RDMA_CM_EVENT_ROUTE_RESOLVED);
    end.hears_nothing();
  });
}

TEST(CmEvent, FollowsEstablished) {
  play(
      fault("cm-event type=ADDR_CHANGE node=1"),
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        end.hears(RDMA_CM_EVENT_ADDR_CHANGE);
        end.write(1, 1);
        end.completes(1, 1);
        server.meet();
      },
      verbs_server());
}

TEST(CmEvent, GoesWithItsId) {
  play(fault("cm-event type=ADDR_ERROR"), [](Partner& server) {
    rdma_event_channel* channel = made(rdma_create_event_channel(), "rdma_create_event_channel");
    rdma_cm_id* id = nullptr;
    ASSERT_EQ(rdma_create_id(channel, &id, nullptr, RDMA_PS_TCP), 0);
    ASSERT_EQ(rdma_resolve_addr(id, nullptr, SocketAddress(server.address(), kPort).get(), 1000),
              0);
    await_readable(channel->fd, "the event");
    EXPECT_EQ(rdma_destroy_id(id), 0);
    EXPECT_FALSE(readable(channel->fd));
    rdma_destroy_event_channel(channel);
  });
}

TEST(Reject, FailsASynchronousConnect) {
  play(fault("reject reason=stale"), [](Partner& server) {
    rdma_addrinfo* address = nullptr;
    const rdma_addrinfo hints{.ai_port_space = RDMA_PS_TCP};
    ASSERT_EQ(rdma_getaddrinfo(server.address().c_str(), "7471", &hints, &address), 0);
    ibv_qp_init_attr attributes{.cap = {1, 1, 1, 1}};
    rdma_cm_id* id = nullptr;
    ASSERT_EQ(rdma_create_ep(&id, address, nullptr, &attributes), 0);
    EXPECT_EQ(rdma_connect(id, nullptr), -1);
    EXPECT_EQ(errno, ECONNREFUSED);
    rdma_destroy_ep(id);
    rdma_freeaddrinfo(address);
  });
}

void* wait_for_notification(void* channel) {
  ibv_cq* cq = nullptr;
  void* context = nullptr;
  const int result = ibv_get_cq_event(static_cast<ibv_comp_channel*>(channel), &cq, &context);
  return reinterpret_cast<void*>(static_cast<std::intptr_t>(result == 0 ? 0 : errno));
}

void handle_signal(int flags) {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  action.sa_flags = flags;
  ASSERT_EQ(::sigaction(SIGUSR1, &action, nullptr), 0);
}

TEST(BlockedThread, MeetsSignalsAndCancellationAsInARead) {
  play({}, [](Partner&) {
    const VerbsDevice device;
    ibv_comp_channel* channel = device.cq()->channel;
    pthread_t thread{};
    void* result = nullptr;

    handle_signal(SA_RESTART);
    ASSERT_EQ(pthread_create(&thread, nullptr, wait_for_notification, channel), 0);
    std::this_thread::sleep_for(kQuiet);
    pthread_kill(thread, SIGUSR1);
    std::this_thread::sleep_for(kQuiet);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    EXPECT_EQ(result, PTHREAD_CANCELED);

    handle_signal(0);
    ASSERT_EQ(pthread_create(&thread, nullptr, wait_for_notification, channel), 0);
    await("the interruption", [&] {
      pthread_kill(thread, SIGUSR1);
      return pthread_tryjoin_np(thread, &result) == 0;
    });
    EXPECT_EQ(reinterpret_cast<std::intptr_t>(result), EINTR);

    ASSERT_EQ(::fcntl(channel->fd, F_SETFL, O_NONBLOCK), 0);
    EXPECT_EQ(reinterpret_cast<std::intptr_t>(wait_for_notification(channel)), EAGAIN);
  });
}

// An exception must not take the child back into the test.
int status_of_child(const std::function<int()>& life) {
  const pid_t child = checked(::fork(), "fork");
  if (child != 0) return exit_status(child);
  try {
    ::_exit(life());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "in the child: %s\n", error.what());
    std::abort();
  }
}

// Has a receive flushed into a new CQ on the device's channel.
bool is_notified(const VerbsDevice& device) {
  ibv_comp_channel* channel = device.cq()->channel;
  ibv_qp_init_attr attributes = device.qp_attributes(IBV_QPT_UD);
  ibv_cq* cq = made(ibv_create_cq(device.context(), 1, nullptr, channel, 0), "ibv_create_cq");
  attributes.send_cq = attributes.recv_cq = cq;
  ibv_qp* qp = made(ibv_create_qp(device.pd(), &attributes), "ibv_create_qp");
  ibv_qp_attr state{.qp_state = IBV_QPS_INIT, .port_num = 1};
  check_call(
      ibv_modify_qp(qp, &state, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY),
      "ibv_modify_qp");
  ibv_recv_wr request{};
  ibv_recv_wr* refused = nullptr;
  check_call(ibv_post_recv(qp, &request, &refused), "ibv_post_recv");
  check_call(ibv_req_notify_cq(cq, 0), "ibv_req_notify_cq");
  state.qp_state = IBV_QPS_ERR;
  check_call(ibv_modify_qp(qp, &state, IBV_QP_STATE), "ibv_modify_qp");
  pollfd waited{.fd = channel->fd, .events = POLLIN};
  return ::poll(&waited, 1, static_cast<int>(kPatience / std::chrono::milliseconds(1))) == 1;
}

TEST(Fork, LetsTheChildUseAnInheritedChannelAndLeavesTheParentAlone) {
  if (!on_sim()) GTEST_SKIP() << "on a kernel device, parent and child share the channel's events";
  play({}, [](Partner&) {
    const VerbsDevice device;
    const auto child_is_notified = [&] {
      EXPECT_EQ(status_of_child([&] { return is_notified(device) ? 0 : 1; }), 0);
      EXPECT_FALSE(readable(device.cq()->channel->fd));
    };
    child_is_notified();
    const Fault late("delay-completion by=1ms");
    child_is_notified();
  });
}

TEST(Fork, GivesTheChildNoDeviceLossThatHasEnded) {
  play({}, [](Partner&) {
    const VerbsDevice device;
    const int removal = fabric_sim_add("remove-device node=1");
    EXPECT_EQ(device.next_async_event(), IBV_EVENT_DEVICE_FATAL);
    const auto count_devices = [&] {
      fabric_sim_remove(removal);
      int devices = 0;
      ibv_get_device_list(&devices);
      return devices;
    };
    EXPECT_EQ(status_of_child(count_devices), 1);
  });
}

TEST(Fork, LeavesTheParentItsHeldCompletion) {
  play(
      fault("hold-completion node=1"),
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        ASSERT_EQ(ibv_req_notify_cq(end.cq(), 0), 0);
        end.write(1, 1);
        ASSERT_TRUE(fabric_sim::succeeded(fabric_sim_wait_fired(first_rule, 1, -1)));

        const Fault refused("fail call=ibv_get_device_list errno=EPERM");
        EXPECT_EQ(
            status_of_child([] { return ibv_get_device_list(nullptr) == nullptr ? errno : 0; }),
            EPERM);

        ASSERT_TRUE(fabric_sim::succeeded(fabric_sim_release(first_rule)));
        await_readable(end.cq()->channel->fd, "the notification");
        end.completes(1, 1);
        server.meet();
      },
      verbs_server());
}

}  // namespace
}  // namespace scenarios
