// What happens when an EVD has no room. DAT leaves most of it open; docs/provider.md decides.
#include "harness/suite.h"

namespace conformance {
namespace {

struct Overflow : Unconnected {
  // Completes receives at the server until its EVD has lost two. Returns how many it holds.
  DAT_COUNT flood() {
    const DAT_COUNT room = server.receives.query().evd_qlen;
    for (int n = 0; n < room + 2; ++n) {
      server.recv(n);
      client.send(n);
      client.requests.completes(n);
    }
    eventually([&] {
      DAT_BOOLEAN idle = DAT_FALSE;
      DAT_EP_STATE state{};
      dat::ep_get_status(server, &state, &idle, nullptr);
      return idle == DAT_TRUE;
    });
    return room;
  }

  void connect_to_a_short_evd() {
    server = Ep(server_ia, {.receives = server_ia.new_evd(DAT_EVD_DTO_FLAG, 2)});
    connect();
  }

  void overflow_is_reported(const Evd& evd, Where where = {}) const {
    server_ia.reports(DAT_ASYNC_ERROR_EVD_OVERFLOW, evd, DAT_EVD_OVERFLOW_ERROR, where);
  }
};

REQUIRED(Overflow, ARefusedSoftwareEventIsOnlyQueueFull) {
  const Evd evd = ia.new_evd(DAT_EVD_SOFTWARE_FLAG, 3);
  const DAT_COUNT room = evd.query().evd_qlen;
  for (int n = 0; n < room; ++n) evd.post(n);
  evd.post(room).gives(DAT_QUEUE_FULL);
  if (beyond_dat()) ia.async.stays_empty();
  for (int n = 0; n < room; ++n) evd.yields(n);
  evd.stays_empty();
}

OUR_CHOICE(Overflow, LosesTheNewestEventsAndNamesTheEvdOnce) {
  connect_to_a_short_evd();
  const DAT_COUNT room = flood();
  overflow_is_reported(server.receives);
  server_ia.async.stays_empty();
  for (int n = 0; n < room; ++n) server.receives.completes(n);
  server.receives.stays_empty();
  exchange();
}

OUR_CHOICE(Overflow, HappensWhileTheConsumerIsIdle) {
  connect_to_a_short_evd();
  for (int n = 0; n <= server.receives.query().evd_qlen; ++n) server.recv(n);
  for (int n = 0; n <= server.receives.query().evd_qlen; ++n) client.send(n);
  overflow_is_reported(server.receives);
}

OUR_CHOICE(Overflow, EachEpisodeIsReported) {
  connect_to_a_short_evd();
  for (int episode = 0; episode < 2; ++episode) {
    const DAT_COUNT room = flood();
    overflow_is_reported(server.receives);
    for (int n = 0; n < room; ++n) server.receives.completes(n);
  }
}

REQUIRED(Overflow, AFullBacklogRejectsThePeer) {
  listener = Listener(server_ia, DAT_PSP_CONSUMER_FLAG, 1);
  const DAT_COUNT backlog = listener.evd.query().evd_qlen;
  const Evd outcomes = ia.new_evd(DAT_EVD_CONNECTION_FLAG);
  for (int n = 0; n <= backlog; ++n) Ep(ia, {.connection = outcomes}).connect(listener);
  outcomes.next(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  if (beyond_dat()) overflow_is_reported(listener.evd);
  for (int n = 0; n < backlog; ++n) Ep(server_ia).accept(listener.next_request());
  for (int n = 0; n < backlog; ++n) outcomes.next(kEstablished);
}

OUR_CHOICE(Overflow, ALostConnectionEventIsReported) {
  const Evd evd = server_ia.new_evd(DAT_EVD_CONNECTION_FLAG | DAT_EVD_SOFTWARE_FLAG, 1);
  server = Ep(server_ia, {.connection = evd});
  connect();
  for (int n = 0; n < evd.query().evd_qlen; ++n) evd.post(n);
  client.disconnect();
  overflow_is_reported(evd);
  EXPECT_EQ(server.state(), DAT_EP_STATE_DISCONNECTED);
}

// Each call is one overflow: a receive posted to a disconnected endpoint is flushed at once.
void overflow_a_new_evd(Ia& ia) {
  const Ep ep(ia, {.receives = ia.new_evd(DAT_EVD_DTO_FLAG, 1)});
  Listener nobody;
  nobody.address = ia.address();
  nobody.qualifier = free_qualifier(ia);
  ep.connect(nobody);
  ep.hears(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  for (int n = 0; n <= ep.receives.query().evd_qlen; ++n) ep.recv(n);
}

using CatastrophicOverflow = NoIa;

OUR_CHOICE(CatastrophicOverflow, KillsTheAsyncEvdAndTheIaStillCloses) {
  Ia ia(1);
  for (int n = 0; n <= ia.async.query().evd_qlen; ++n) overflow_a_new_evd(ia);
  DAT_EVENT event{};
  for (int again = 0; again < 2; ++again) {
    dat::evd_dequeue(ia.async, &event).gives(bad_state(DAT_INVALID_STATE_EVD_ASYNC));
    wait_for_ever(ia.async).gives(bad_state(DAT_INVALID_STATE_EVD_ASYNC));
  }
  ia.async.post(1).gives(bad_state(DAT_INVALID_STATE_EVD_ASYNC));
  ia.close();
}

// One call overflows two EVDs, so the waiter cannot make room between the two reports.
OUR_CHOICE(CatastrophicOverflow, WakesAWaiter) {
  Ia ia(1);
  const Ep ep(ia, {.receives = ia.new_evd(DAT_EVD_DTO_FLAG, 1),
                   .connection = ia.new_evd(DAT_EVD_CONNECTION_FLAG | DAT_EVD_SOFTWARE_FLAG, 1)});
  ep.connection.post(1);
  for (int n = 0; n < 2; ++n) ep.recv(n);
  const Listener listener(ia);
  ep.connect(listener);
  listener.next_request();
  const Sleeper waiter(
      [&] { wait_for_ever(ia.async).gives(bad_state(DAT_INVALID_STATE_EVD_ASYNC)); });
  ep.disconnect();
}

}  // namespace
}  // namespace conformance
