// Failures from the field that strike while a connection is being made.
#include <arpa/inet.h>
#include <fabric-sim/gtest.h>

#include <csignal>
#include <future>

#include "harness/dat_end.h"
#include "harness/verbs_end.h"

namespace scenarios {
namespace {

constexpr int kNoListener = 8;
constexpr int kStale = 10;

// One attempt to connect ends in this one event.
void ends_in(DatEnd& end, DAT_EVENT_NUMBER event) {
  end.request();
  DatEnd::hears(end.connection, event);
  DatEnd::hears_nothing(end.connection);
  EXPECT_EQ(end.state(), DAT_EP_STATE_DISCONNECTED);
}

TEST(UnansweredAddress, Verbs) {
  play(recipe("unanswered-address"), [](Partner& server) {
    VerbsEnd end(server);
    end.resolve();
    EXPECT_EQ(end.hears(RDMA_CM_EVENT_ADDR_ERROR), -ETIMEDOUT);
    end.hears_nothing();
  });
}

TEST(UnansweredAddress, Dat) {
  play(recipe("unanswered-address"), [](Partner& server) {
    DatEnd end(server);
    ends_in(end, DAT_CONNECTION_EVENT_UNREACHABLE);
  });
}

TEST(RequestOverflow, Dat) {
  play(
      recipe("request-overflow"),
      [](Partner& server) {
        DatEnd end(server);
        end.find_listener();
        ends_in(end, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
        server.meet();
      },
      [](Partner& client) {
        DatEnd end(client);
        end.listen();
        const DAT_EVENT overflow = DatEnd::hears(end.async, DAT_ASYNC_ERROR_EVD_OVERFLOW);
        EXPECT_EQ(overflow.event_data.asynch_error_event_data.dat_handle, end.requests);
        client.meet();
      });
}

TEST(RequestOverflow, DatWithOneRequestTooMany) {
  constexpr int kBacklog = 3;
  play(
      {},
      [](Partner& server) {
        DatEnd end(server);
        end.find_listener();
        for (int i = 0; i <= kBacklog; ++i) end.request();
        DatEnd::hears(end.connection, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
        server.meet();
        for (int i = 0; i < kBacklog; ++i)
          DatEnd::hears(end.connection, DAT_CONNECTION_EVENT_ESTABLISHED);
        server.meet();
      },
      [](Partner& client) {
        DatEnd end(client);
        end.listen(kBacklog);
        const DAT_EVENT overflow = DatEnd::hears(end.async, DAT_ASYNC_ERROR_EVD_OVERFLOW);
        EXPECT_EQ(overflow.event_data.asynch_error_event_data.dat_handle, end.requests);
        client.meet();
        for (int i = 0; i < kBacklog; ++i) end.accept();
        DatEnd::hears_nothing(end.requests);
        client.meet();
      });
}

TEST(NoListener, Verbs) {
  play(
      recipe("no-listener"),
      [](Partner& server) {
        VerbsEnd end(server);
        end.find_listener();
        end.request();
        EXPECT_EQ(end.hears(RDMA_CM_EVENT_REJECTED), kNoListener);
        server.meet();
      },
      unvisited_listener);
}

void dat_is_rejected(Partner& server) {
  DatEnd end(server);
  ends_in(end, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST(NoListener, Dat) { play(recipe("no-listener"), dat_is_rejected); }

TEST(NoListener, DatWithNoListenerAtAll) { play({}, dat_is_rejected); }

void connects_at_the_second_attempt(Partner& server) {
  VerbsEnd end(server);
  end.find_listener();
  end.request();
  EXPECT_EQ(end.hears(RDMA_CM_EVENT_REJECTED), kStale);
  end.request();
  end.hears(RDMA_CM_EVENT_ESTABLISHED);
  server.meet();
  end.send(1, 1);
  end.completes(1, 1);
  server.meet();
}

TEST(StaleConnection, Verbs) {
  play(recipe("stale-connection"), connects_at_the_second_attempt, verbs_server(1));
}

// Here node 1 is the server, since it has to outlive its client.
TEST(StaleConnection, VerbsAfterAPowerCut) {
  if (!on_sim()) GTEST_SKIP() << "the kernel outlives the node, and gives it a new QP number";
  play_alone(
      {},
      [](Partner& client) {
        VerbsEnd end(client);
        end.serve();
        {
          const fabric_sim::Fault power_cut("crash node=2");
          ASSERT_EQ(client.wait(), 128 + SIGKILL);
          ASSERT_TRUE(power_cut.wait_fired());
        }
        end.hears_nothing();

        client.restart();
        end.find_listener();
        end.hears(RDMA_CM_EVENT_DISCONNECTED);
        end.accept(1);
        end.hears(RDMA_CM_EVENT_ESTABLISHED);
        client.meet();
        end.receives(1, 1);
        client.meet();
      },
      [](Partner& server) {
        if (server.life() == 2) return connects_at_the_second_attempt(server);
        VerbsEnd end(server);
        end.connect();
        server.meet();
      });
}

// A device, for the two calls that need the Ethernet address of node 2.
class Neighbour : public VerbsDevice {
 public:
  explicit Neighbour(const Partner& partner) {
    const std::string gid = "::ffff:" + partner.address();
    EXPECT_EQ(inet_pton(AF_INET6, gid.c_str(), path_.grh.dgid.raw), 1);
  }

  // Each gives zero or the errno.
  int reach_rtr() const {
    ibv_qp_init_attr wanted = qp_attributes(IBV_QPT_UC);
    ibv_qp* qp = made(ibv_create_qp(pd(), &wanted), "ibv_create_qp");
    ibv_qp_attr change{
        .qp_state = IBV_QPS_INIT, .path_mtu = IBV_MTU_1024, .ah_attr = path_, .port_num = 1};
    check_call(ibv_modify_qp(qp, &change,
                             IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
               "ibv_modify_qp");
    change.qp_state = IBV_QPS_RTR;
    const int error = ibv_modify_qp(
        qp, &change, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN);
    EXPECT_EQ(ibv_query_qp(qp, &change, IBV_QP_STATE, &wanted), 0);
    EXPECT_EQ(change.qp_state, error == 0 ? IBV_QPS_RTR : IBV_QPS_INIT);
    EXPECT_EQ(ibv_destroy_qp(qp), 0);
    return error;
  }
  int make_handle() const {
    ibv_ah_attr path = path_;
    ibv_ah* handle = ibv_create_ah(pd(), &path);
    return handle == nullptr ? errno : ibv_destroy_ah(handle);
  }

 private:
  ibv_ah_attr path_{.grh = {.sgid_index = 1, .hop_limit = 1}, .is_global = 1, .port_num = 1};
};

// The other back ends have fixed neighbour entries.
int unresolved() { return on_sim() ? ETIMEDOUT : 0; }

void resolves_with(const std::string& rule, int error) {
  if (on_hca()) GTEST_SKIP() << "hca has no control of the link";
  play(
      {"--time-scale", "100"},
      [&](Partner& other) {
        const Neighbour neighbour(other);
        other.meet();
        {
          fabric_sim::Fault fault(rule);
          if (error == 0) fault.may_not_fire();
          if (rule.starts_with("port-down")) {
            EXPECT_TRUE(fault.wait_fired());
            EXPECT_EQ(neighbour.next_async_event(), IBV_EVENT_PORT_ERR);
          }
          EXPECT_EQ(neighbour.reach_rtr(), error);
          EXPECT_EQ(neighbour.make_handle(), error);
        }
        await("the link", [&] { return neighbour.reach_rtr() == 0; });
        other.meet();
      },
      [](Partner& other) {
        other.meet();
        other.meet();
      });
}

TEST(Neighbour, IsNotFoundAcrossAPartition) { resolves_with("partition", unresolved()); }
TEST(Neighbour, IsNotFoundAcrossOneThatNamesTheWayBack) {
  resolves_with("partition from=2 to=1", unresolved());
}
TEST(Neighbour, IsNotFoundFromADeadPort) { resolves_with("port-down node=1", unresolved()); }
TEST(Neighbour, IsFoundBeforeAPartitionOpens) { resolves_with("partition after=1", 0); }
TEST(Neighbour, IsFoundWhereOnlyRocePacketsAreLost) { resolves_with("drop", 0); }

// If the waiting call held up the query, the partition could not be lifted in time.
TEST(Neighbour, IsWaitedForWhileOtherCallsGoOnAndIsFoundIfTheLinkReturns) {
  if (on_hca()) GTEST_SKIP() << "hca has no control of the link";
  play(
      {},
      [](Partner& other) {
        const Neighbour neighbour(other);
        await("a call that outlasts the partition", [&] {
          fabric_sim::Fault cut("partition");
          cut.may_not_fire();
          auto error = std::async(std::launch::async, [&] { return neighbour.make_handle(); });
          EXPECT_TRUE(!on_sim() || cut.wait_fired());
          EXPECT_EQ(neighbour.port_state(), IBV_PORT_ACTIVE);
          cut.remove();
          return error.get() == 0;
        });
        other.meet();
      },
      [](Partner& other) { other.meet(); });
}

TEST(Neighbour, IsNotFoundOnANodeThatHasCrashed) {
  if (on_hca()) GTEST_SKIP() << "hca has no control of the link";
  play_alone(
      {"--time-scale", "100"},
      [](Partner& other) {
        const Neighbour neighbour(other);
        other.meet();
        const fabric_sim::Fault crash("crash node=2");
        EXPECT_EQ(other.wait(), 128 + SIGKILL);
        EXPECT_TRUE(crash.wait_fired());
        EXPECT_EQ(neighbour.reach_rtr(), unresolved());
      },
      [](Partner& other) {
        other.meet();
        other.meet();
      });
}

TEST(Neighbour, IsKnownAlreadyToAnRdmaCmConnection) {
  if (on_hca()) GTEST_SKIP() << "hca has no control of the link";
  play(
      {"--time-scale", "100"},
      [](Partner& server) {
        VerbsEnd end(server);
        end.find_listener();
        end.request();
        server.meet();
        server.meet();
        end.hears(RDMA_CM_EVENT_ESTABLISHED);
        server.meet();
      },
      [](Partner& client) {
        VerbsEnd end(client);
        end.listen();
        await_readable(end.id()->channel->fd, "the request");
        client.meet();
        {
          const fabric_sim::Fault cut("partition");
          end.accept();
        }
        client.meet();
        end.hears(RDMA_CM_EVENT_ESTABLISHED);
        client.meet();
      });
}

Options without_rtu() {
  return prolonged_recipe("data-before-established", "delay-cm by=1h message=rtu");
}

TEST(DataBeforeEstablished, Verbs) {
  play(
      without_rtu(),
      [](Partner& server) {
        VerbsEnd end(server);
        end.find_listener();
        end.request();
        end.hears(RDMA_CM_EVENT_ESTABLISHED);
        end.send(1, 1);
        end.completes(1, 1);
        server.meet();
      },
      [](Partner& client) {
        VerbsEnd end(client);
        end.listen();
        end.accept(1);
        end.receives(1, 1);
        end.hears_nothing();
        EXPECT_FALSE(readable(end.context()->async_fd)) << "the QP is in RTS, so no COMM_EST";
        EXPECT_EQ(rdma_notify(end.id(), IBV_EVENT_COMM_EST), 0);
        end.hears(RDMA_CM_EVENT_ESTABLISHED);
        client.meet();
      });
}

TEST(DataBeforeEstablished, Dat) {
  play(
      without_rtu(),
      [](Partner& server) {
        DatEnd end(server);
        end.find_listener();
        end.request();
        end.post_receives(2, 2);
        DatEnd::hears(end.connection, DAT_CONNECTION_EVENT_ESTABLISHED);
        end.send(1, 1);
        end.completes(1, 1);
        server.meet();
        end.receives(2, 2);
        server.meet();
      },
      [](Partner& client) {
        DatEnd end(client);
        end.merge_streams();
        end.listen();
        end.accept(1);
        DatEnd::hears(end.transfers, DAT_CONNECTION_EVENT_ESTABLISHED);
        end.receives(1, 1);
        client.meet();
        end.send(2, 2);
        end.completes(2, 2);
        client.meet();
      });
}

}  // namespace
}  // namespace scenarios
