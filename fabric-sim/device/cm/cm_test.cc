// Two connection managers under a virtual clock.
#include <gtest/gtest.h>

#include "device/cm/test_node.h"

namespace fabric::cm {
namespace {

using wire::CmKind;
using wire::CmMessage;
using wire::RejectReason;
using Events = std::vector<Event>;

constexpr Duration kTimeout = wire::timeout_duration(wire::kCmResponseTimeout);

class Cm : public testing::Test {
 protected:
  void connect(CmKind kind = CmKind::kReq) {
    const CmMessage request{.kind = kind, .qp = wire::QpNumber{11}, .ack_timeout = 17};
    client.connections.push_back(std::make_unique<Connection>(
        client.manager, Route{client.gid, server.gid}, request, client));
    carry();
  }

  void accept() {
    ASSERT_TRUE(server.newest().reply({.qp = wire::QpNumber{22}}));
    carry();
  }

  void establish() {
    connect();
    accept();
    ASSERT_TRUE(client.newest().confirm());
    carry();
    client.events.clear();
    server.events.clear();
  }

  void carry() {
    while (!client.outbox.empty() || !server.outbox.empty()) {
      Node& from = client.outbox.empty() ? server : client;
      Node& to = &from == &client ? server : client;
      const auto [message, lost] = from.outbox.front();
      from.outbox.pop_front();
      if (!lost) {
        to.manager.receive({to.gid, from.gid}, message);
      } else if (Connection* waiting = to.manager.find(message.remote_id)) {
        waiting->note_loss();
      }
    }
  }

  void settle() {
    while (clock.advance()) carry();
  }
  Duration elapsed() const { return clock.now() - Instant(); }

  VirtualClock clock;
  Node client{clock, 1};
  Node server{clock, 2};
};

TEST_F(Cm, ConnectsAndDisconnects) {
  establish();
  EXPECT_EQ(server.newest().state(), State::kEstablished);
  EXPECT_EQ(client.newest().remote_qp(), wire::QpNumber{22});
  EXPECT_FALSE(clock.earliest());

  EXPECT_TRUE(client.newest().disconnect());
  carry();
  EXPECT_EQ(server.events, Events{Event::kDisconnected});
  EXPECT_TRUE(client.events.empty());  // Until the server's program answers.
  EXPECT_TRUE(server.newest().disconnect());
  carry();
  settle();
  EXPECT_EQ(client.events, (Events{Event::kDisconnected, Event::kTimewaitOver}));
  EXPECT_EQ(client.sent, (std::vector{CmKind::kReq, CmKind::kRtu, CmKind::kDreq}));
  EXPECT_EQ(server.sent, (std::vector{CmKind::kRep, CmKind::kDrep}));
}

TEST_F(Cm, NoListenerIsRejectedWithReasonEight) {
  server.admission = Admission::kNoListener;
  connect();
  EXPECT_EQ(client.events, Events{Event::kRejected});
  EXPECT_EQ(client.last.reason, RejectReason::kInvalidServiceId);
}

TEST_F(Cm, ARejectionCarriesItsData) {
  connect();
  server.newest().reject({.reason = RejectReason::kConsumer, .private_data = {std::byte{42}}});
  carry();
  EXPECT_EQ(client.last.reason, RejectReason::kConsumer);
  EXPECT_EQ(client.last.private_data[0], std::byte{42});
  EXPECT_FALSE(server.newest().reply({}));
}

TEST_F(Cm, ARequestThatIsAlwaysLostTimesOutAfterSixteenTries) {
  client.loses = {CmKind::kReq};
  connect();
  settle();
  EXPECT_EQ(client.events, Events{Event::kUnreachable});
  EXPECT_EQ(client.sent.size(), 16U);
  EXPECT_EQ(elapsed(), 16 * kTimeout);
}

TEST_F(Cm, AStoppedPeerIsWaitedForAndSeesOneRequest) {
  client.connections.push_back(std::make_unique<Connection>(
      client.manager, Route{client.gid, server.gid}, CmMessage{}, client));
  for (int i = 0; i < 100; ++i) clock.advance();
  EXPECT_TRUE(client.events.empty());
  carry();
  EXPECT_EQ(server.connections.size(), 1U);
  accept();
  EXPECT_EQ(client.events, Events{Event::kReplied});
}

TEST_F(Cm, AProgramThatNeverAcceptsIsUnreachable) {
  connect();
  settle();
  EXPECT_EQ(client.events, Events{Event::kUnreachable});
  EXPECT_EQ(server.connections.size(), 1U);
  EXPECT_EQ(std::chrono::floor<std::chrono::minutes>(elapsed()).count(), 18);
}

TEST_F(Cm, AnMraExtendsTheWaitForAnRtuToo) {
  connect();
  accept();
  while (elapsed() < std::chrono::minutes(15) && clock.advance()) carry();
  ASSERT_TRUE(client.newest().confirm());
  carry();
  EXPECT_EQ(server.events, Events{Event::kEstablished});
}

TEST_F(Cm, ALookupThatIsNeverAnsweredGetsNoMoreTime) {
  connect(CmKind::kSidrReq);
  settle();
  EXPECT_EQ(client.events, Events{Event::kUnreachable});
  EXPECT_TRUE(server.sent.empty());
  EXPECT_LT(elapsed(), 18 * kTimeout);
}

TEST_F(Cm, TheTimewaitAfterARejectionEndsInSilence) {
  client.loses = {CmKind::kRtu};
  establish();
  ASSERT_TRUE(server.newest().reject({.reason = RejectReason::kConsumer}));
  carry();
  EXPECT_EQ(client.newest().state(), State::kTimewait);
  settle();
  EXPECT_EQ(client.events, Events{Event::kRejected});
}

TEST_F(Cm, AFullBacklogIsTriedAgain) {
  server.admission = Admission::kBacklogFull;
  connect();
  EXPECT_TRUE(server.connections.empty());
  server.admission = Admission::kListening;
  clock.advance();
  carry();
  EXPECT_EQ(server.connections.size(), 1U);
}

TEST_F(Cm, ALostRtuIsRepairedByTheRepeatedRep) {
  client.loses = {CmKind::kRtu};
  establish();
  EXPECT_EQ(server.newest().state(), State::kRepSent);
  client.loses.clear();
  settle();
  EXPECT_EQ(server.events, Events{Event::kEstablished});
  EXPECT_TRUE(client.events.empty());
  EXPECT_EQ(elapsed(), kTimeout);
}

TEST_F(Cm, DataStandsInForTheRtu) {
  client.loses = {CmKind::kRtu};
  establish();
  EXPECT_TRUE(server.newest().assume_established());
  EXPECT_FALSE(server.newest().assume_established());
  EXPECT_EQ(server.events, Events{Event::kEstablished});
}

TEST_F(Cm, ADisconnectAcrossAPartitionEndsByTimeout) {
  establish();
  client.loses = {CmKind::kDreq};
  client.newest().disconnect();
  settle();
  EXPECT_EQ(client.events, (Events{Event::kDisconnectTimedOut, Event::kTimewaitOver}));
  EXPECT_TRUE(server.events.empty());
}

// As Linux 6.1 does: timewait is over before the DREQ is sent again.
TEST_F(Cm, ALostDrepIsRepeatedOnlyIfThePeerDestroysItsEnd) {
  for (const bool destroys : {false, true}) {
    establish();
    client.newest().disconnect();
    carry();
    server.loses = {CmKind::kDrep};
    server.newest().disconnect();
    server.loses.clear();
    if (destroys) server.connections.clear();
    carry();
    settle();
    EXPECT_EQ(client.events, (Events{destroys ? Event::kDisconnected : Event::kDisconnectTimedOut,
                                     Event::kTimewaitOver}));
  }
}

TEST_F(Cm, BothEndsHangUpAtOnce) {
  establish();
  client.newest().disconnect();
  server.newest().disconnect();
  carry();
  EXPECT_EQ(client.events, Events{Event::kDisconnected});
  EXPECT_EQ(server.events, Events{Event::kDisconnected});
}

TEST_F(Cm, DestroyingAnEndTellsThePeer) {
  connect();
  client.connections.clear();
  carry();
  EXPECT_EQ(server.last.reason, RejectReason::kTimeout);

  establish();
  server.connections.clear();
  carry();
  EXPECT_EQ(client.events, Events{Event::kDisconnected});
}

TEST_F(Cm, AQpThatIsStillConnectedHereIsStale) {
  establish();
  client.loses = {CmKind::kDreq};  // The client's machine restarts without a word.
  client.connections.clear();
  connect();
  EXPECT_EQ(client.last.reason, RejectReason::kStaleConnection);
  EXPECT_EQ(server.events, Events{Event::kDisconnected});
  connect();
  EXPECT_EQ(server.connections.size(), 2U);
}

TEST_F(Cm, ADatagramServiceIsLookedUpInTwoSteps) {
  connect(CmKind::kSidrReq);
  accept();
  EXPECT_EQ(client.events, Events{Event::kReplied});
  EXPECT_EQ(client.last.qp, wire::QpNumber{22});
  EXPECT_FALSE(clock.earliest());
}

}  // namespace
}  // namespace fabric::cm
