// The endpoint's states: what each one refuses, and the ways out of it.
#include "harness/suite.h"

namespace conformance {
namespace {

// Each enter_* puts `ep` in a state and keeps it there.
struct Stage : Pair {
  void enter_unconnected() {}
  void enter_reserved() { listener = Listener(server_ia, server); }
  void enter_passive() {
    enter_reserved();
    client.connect(listener);
    listener.next_request();
  }
  void enter_active() {
    client.connect(listener);
    listener.next_request();
    ep = client;
  }
  void enter_tentative() {
    ia.needs_provided_endpoints();
    listener = Listener(server_ia, DAT_PSP_PROVIDER_FLAG);
    client.connect(listener);
    ep.handle = query_request(listener.next_request()).local_ep_handle;
    const DAT_EP_PARAM param = server.query();
    dat::ep_modify(ep,
                   DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
                       DAT_EP_FIELD_REQUEST_EVD_HANDLE | DAT_EP_FIELD_CONNECT_EVD_HANDLE,
                   &param);
  }
  // The initiator is stopped, so it cannot confirm the accept.
  void enter_completion_pending() {
    not_on_iwarp("an accept does not wait for the initiator");
    peer.emplace(Program::Options{{"echo", std::to_string(listener.qualifier)}});
    DAT_CR_HANDLE request = listener.next_request();
    peer->freeze();
    server.accept(request);
  }
  void enter_connected() { connect(); }
  void enter_disconnect_pending() {
    connect();
    stuck.emplace(server, client, 1);
    server.disconnect(DAT_CLOSE_GRACEFUL_FLAG);
  }
  void enter_disconnected() {
    connect();
    server.disconnect();
    server.hears(kDisconnected);
    client.hears_the_peer_leave();
  }

  std::optional<StuckSends> stuck;
  Ep ep = server;
  std::optional<Program> peer;
};

// clang-format off
enum Use {
  kConnect = 1, kDisconnect = 2, kReset = 4, kModifyAttributes = 8, kModifyPz = 16, kFree = 32,
  kRequest = 64,
};

const struct StateRow {
  const char* name;
  void (Stage::*enter)();
  DAT_EP_STATE state;
  DAT_RETURN_SUBTYPE subtype;
  int allowed;
} kStateRows[] = {
  {"Unconnected", &Stage::enter_unconnected, DAT_EP_STATE_UNCONNECTED,
   DAT_INVALID_STATE_EP_UNCONNECTED, kConnect | kReset | kModifyAttributes | kModifyPz | kFree},
  {"Reserved", &Stage::enter_reserved, DAT_EP_STATE_RESERVED,
   DAT_INVALID_STATE_EP_RESERVED, kModifyAttributes},
  {"Passive", &Stage::enter_passive, DAT_EP_STATE_PASSIVE_CONNECTION_PENDING,
   DAT_INVALID_STATE_EP_PASSCONNPENDING, kModifyAttributes},
  {"Active", &Stage::enter_active, DAT_EP_STATE_ACTIVE_CONNECTION_PENDING,
   DAT_INVALID_STATE_EP_ACTCONNPENDING, kDisconnect | kFree},
  {"Tentative", &Stage::enter_tentative, DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING,
   DAT_INVALID_STATE_EP_TENTCONNPENDING, kModifyAttributes | kModifyPz},
  {"CompletionPending", &Stage::enter_completion_pending, DAT_EP_STATE_COMPLETION_PENDING,
   DAT_INVALID_STATE_EP_COMPLPENDING, kDisconnect | kFree},
  {"Connected", &Stage::enter_connected, DAT_EP_STATE_CONNECTED,
   DAT_INVALID_STATE_EP_CONNECTED, kDisconnect | kFree | kRequest},
  {"DisconnectPending", &Stage::enter_disconnect_pending, DAT_EP_STATE_DISCONNECT_PENDING,
   DAT_INVALID_STATE_EP_DISCPENDING, kDisconnect | kFree},
  {"Disconnected", &Stage::enter_disconnected, DAT_EP_STATE_DISCONNECTED,
   DAT_INVALID_STATE_EP_DISCONNECTED, kDisconnect | kReset | kFree | kRequest},
};
// clang-format on

void refuses_what_it_must(const StateRow& row) {
  Stage stage;
  (stage.*row.enter)();
  const Ep& ep = stage.ep;
  ASSERT_EQ(ep.state(), row.state);
  const Error refusal = bad_state(row.subtype);
  const auto forbids = [&](Use use) { return !(row.allowed & use); };

  if (forbids(kConnect)) ep.connect(stage.listener).gives(refusal);
  if (forbids(kDisconnect)) ep.disconnect().gives(refusal);
  if (forbids(kReset)) dat::ep_reset(ep).gives(refusal);
  if (forbids(kFree)) dat::ep_free(ep).gives(refusal);
  if (forbids(kRequest)) {
    ep.send(1).gives(refusal);
    ep.read(1, ep.memory.remote()).gives(refusal);
    ep.write(1, ep.memory.remote()).gives(refusal);
  }
  const DAT_EP_PARAM param = ep.query();
  for (const auto& [use, mask] :
       {std::pair(kModifyAttributes, DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS),
        std::pair(kModifyPz, DAT_EP_FIELD_PZ_HANDLE)}) {
    Result result = dat::ep_modify(ep, mask, &param);
    if (forbids(use)) result.gives(refusal);
  }
  ep.recv(2);  // allowed in every state
  EXPECT_EQ(ep.state(), row.state);
}

void an_abrupt_disconnect_flushes(const StateRow& row) {
  Stage stage;
  (stage.*row.enter)();
  stage.ep.recv(1);
  stage.ep.disconnect();
  if (stage.stuck) stage.stuck->stop_holding();
  stage.ep.receives.completes(1, kFlushed);
  stage.ep.hears(kDisconnected);
  stage.ep.connection.stays_empty();
}

void can_be_freed(const StateRow& row) {
  Stage stage;
  (stage.*row.enter)();
  stage.ep.recv(1);
  dat::ep_free(stage.ep);
  for (const Evd evd : {stage.ep.receives, stage.ep.requests, stage.ep.connection})
    dat::evd_free(evd);
}

// Two states are held open by means that DAT does not promise: an accept that waits for the peer,
// and a send that waits for a receive.
Tag tag_for(DAT_EP_STATE state) {
  if (state == DAT_EP_STATE_COMPLETION_PENDING || state == DAT_EP_STATE_DISCONNECT_PENDING)
    return kOurChoice;
  return state == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING ? kOptional : kRequired;
}

const bool kStateTests = [] {
  for (const StateRow& row : kStateRows) {
    const std::string name = row.name;
    const Tag tag = tag_for(row.state);
    add_test(tag, "States", name + "RefusesWhatItMust", [&] { refuses_what_it_must(row); });
    if (row.allowed & kFree)
      add_test(tag, "States", name + "CanBeFreed", [&] { can_be_freed(row); });
    if (row.allowed & kDisconnect && row.state != DAT_EP_STATE_DISCONNECTED) {
      add_test(tag, "States", name + "EndsAtAnAbruptDisconnect",
               [&] { an_abrupt_disconnect_flushes(row); });
    }
  }
  return true;
}();

struct Transitions : testing::Test, Stage {};

REQUIRED(Transitions, AGracefulDisconnectAbortsASetupToo) {
  enter_active();
  ep.disconnect(DAT_CLOSE_GRACEFUL_FLAG);
  ep.hears(kDisconnected);
}

OUR_CHOICE(Transitions, AGracefulDisconnectLetsRequestsFinish) {
  enter_disconnect_pending();
  server.disconnect(DAT_CLOSE_GRACEFUL_FLAG);  // no effect
  server.connection.stays_empty();
  stuck->let_the_first_finish();
  client.receives.completes(0);
  server.requests.completes(0);
  server.hears(kDisconnected);
  client.hears(kDisconnected);
}

OUR_CHOICE(Transitions, AnAbruptDisconnectFlushesRequestsInOrder) {
  connect();
  std::optional<Fault> lost;  // On iWARP, a send that arrives and finds no receive succeeds.
  if (on_iwarp()) lost.emplace("drop op=send");
  for (int n = 1; n <= 3; ++n) server.send(n);
  if (lost) lost->fires();
  server.disconnect();
  for (int n = 1; n <= 3; ++n) server.requests.completes(n, kFlushed);
}

REQUIRED(Transitions, ThePeerOfADisconnectIsFlushedAndTold) {
  client.recv(1);
  enter_disconnected();
  client.receives.completes(1, kFlushed);
}

REQUIRED(Transitions, BothSidesMayDisconnectAtOnce) {
  connect();
  for (const Ep& each : {client, server}) each.disconnect(DAT_CLOSE_GRACEFUL_FLAG);
  for (const Ep& each : {client, server}) each.hears(kDisconnected);
  for (const Ep& each : {client, server}) each.connection.stays_empty();
}

REQUIRED(Transitions, DisconnectChecksItsFlags) {
  connect();
  server.disconnect(kUndefined).gives(bad_argument(2));
  exchange();
}

REQUIRED(Transitions, DisconnectingAgainDoesNothing) {
  enter_disconnected();
  server.disconnect();
  server.disconnect(DAT_CLOSE_GRACEFUL_FLAG);
  server.connection.stays_empty();
}

REQUIRED(Transitions, PostsAfterADisconnectAreFlushed) {
  enter_disconnected();
  server.recv(1);
  server.send(2, DAT_COMPLETION_SUPPRESS_FLAG);
  server.read(3, client.memory.remote());
  server.write(4, client.memory.remote());
  server.receives.completes(1, kFlushed);
  for (int n = 2; n <= 4; ++n) server.requests.completes(n, kFlushed);
}

REQUIRED(Transitions, FreeingAConnectedEndpointDisconnectsThePeer) {
  connect();
  dat::ep_free(server);
  client.hears_the_peer_leave();
}

REQUIRED(Transitions, ResetMakesAnEndpointReadyForAnotherConnection) {
  for (int round = 0; round < 3; ++round) {
    enter_disconnected();
    for (const Ep& each : {client, server}) dat::ep_reset(each);
    EXPECT_EQ(server.state(), DAT_EP_STATE_UNCONNECTED);
  }
  connect();
  exchange();
}

REQUIRED(Transitions, ResettingAnUnconnectedEndpointKeepsItsReceives) {
  server.recv(1);
  dat::ep_reset(server);
  connect();
  client.send(2);
  server.receives.completes(1);
}

OUR_CHOICE(Transitions, AnAcceptFailsLaterIfTheInitiatorHasGone) {
  server.recv(1);
  enter_completion_pending();
  peer->kill();
  server.receives.completes(1, kFlushed);
  server.hears(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
}

OUR_CHOICE(Transitions, APeerThatIsKilledHasDisconnected) {
  peer.emplace(Program::Options{{"echo", std::to_string(listener.qualifier)}});
  server.accept(listener.next_request());
  server.hears(kEstablished);
  if (on_iwarp()) {  // Where it may not have had the answer yet
    server.recv(1, {server.memory.local(64)});
    server.send(2);
    server.receives.completes(1);
  }
  peer->kill();
  server.hears(kDisconnected);
}

}  // namespace
}  // namespace conformance
