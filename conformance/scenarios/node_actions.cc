// Each action on a node, as its peer sees it.
#include <fabric-sim/gtest.h>

#include <csignal>
#include <fstream>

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
  play(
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
  play(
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

// The wait is many times what the retries would last, if a stopped peer were packet loss.
TEST(NodeAction, PauseIsOnlyDelay) {
  play(
      {"--time-scale", "1000"},
      [](Partner& server) {
        VerbsEnd end(server);
        end.connect();
        fabric_sim::Fault pause("pause node=2");
        await("node 2 to stop", [&] { return is_stopped(server.pid()); });
        end.stays_empty();  // its other threads stop meanwhile
        end.send(1, 2);
        end.stays_empty();
        pause.remove();
        end.completes(1, 2);
        server.meet();
      },
      takes_two_messages);
}

}  // namespace
}  // namespace scenarios
