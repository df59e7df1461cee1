// Each action on a node, as its peer sees it.
#include <fabric-sim/gtest.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "harness/verbs_end.h"

namespace scenarios {
namespace {

bool is_stopped(pid_t pid) {
  std::ifstream status("/proc/" + std::to_string(pid) + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("State:\tT")) return true;
  }
  return false;
}

void takes_two_messages(Partner& client) {
  VerbsEnd end(client);
  end.serve(2);
  end.receives(1, 2);
  client.meet();
}

TEST(NodeAction, KillIsADisconnection) {
  play_alone(
      fault("kill node=2 nth=2"),
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        end.send(1, 2);
        EXPECT_EQ(server.wait(), 128 + SIGKILL);
        end.hears(RDMA_CM_EVENT_DISCONNECTED);
      },
      takes_two_messages);
}

TEST(NodeAction, CrashIsSilence) {
  if (on_hca()) GTEST_SKIP() << "hca has no control of the link";
  play_alone(
      {"--time-scale", "100"},
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        const fabric_sim::Fault crash("crash node=2");
        EXPECT_EQ(server.wait(), 128 + SIGKILL);
        EXPECT_TRUE(crash.wait_fired());
        end.hears_nothing();
        end.send(1, 1);
        end.completes(1, 1, IBV_WC_RETRY_EXC_ERR);
        end.hears_nothing();
      },
      verbs_server(1));
}

TEST(NodeAction, PauseLeavesTheAdapterAnswering) {
  play_alone(
      {"--time-scale", "1000"},
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        fabric_sim::Fault pause("pause node=2");
        await("node 2 to stop", [&] { return is_stopped(server.pid()); });
        end.stays_empty();  // its other threads stop meanwhile
        end.send(1, 2);
        end.completes(1, 2);
        EXPECT_TRUE(is_stopped(server.pid()));
        pause.remove();
        server.meet();
      },
      takes_two_messages);
}

// Node 2 has only opened its device, so nothing but the interposer's threads can meet the rule.
TEST(NodeAction, APausedNodeLearnsOfWhatItSleptThrough) {
  play_alone(
      {},
      [](Partner& sleeper) {
        sleeper.meet();
        fabric_sim::Fault pause("pause node=2");
        await("node 2 to stop", [&] { return is_stopped(sleeper.pid()); });
        std::this_thread::sleep_for(kQuiet);  // its other threads stop meanwhile
        const fabric_sim::Fault flap("port-down node=2 for=1ms");
        std::this_thread::sleep_for(kQuiet);
        pause.remove();
        sleeper.meet();
      },
      [](Partner& other) {
        ibv_device** devices = made(ibv_get_device_list(nullptr), "ibv_get_device_list");
        ibv_context* context = made(ibv_open_device(devices[0]), "ibv_open_device");
        other.meet();
        for (const ibv_event_type type : {IBV_EVENT_PORT_ERR, IBV_EVENT_PORT_ACTIVE}) {
          await_readable(context->async_fd, ibv_event_type_str(type));
          ibv_async_event event{};
          check_call(ibv_get_async_event(context, &event), "ibv_get_async_event");
          EXPECT_EQ(event.event_type, type);
          ibv_ack_async_event(&event);
        }
        other.meet();
        EXPECT_EQ(ibv_close_device(context), 0);
        ibv_free_device_list(devices);
      });
}

}  // namespace
}  // namespace scenarios
