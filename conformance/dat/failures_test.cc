// What the consumer is told when the device, the transport or connection management fails.
#include "harness/suite.h"

namespace conformance {
namespace {

using namespace std::string_literals;

// clang-format off
constexpr std::pair<const char*, DAT_DTO_COMPLETION_STATUS> kStatusMap[] = {
  {"LOC_LEN_ERR", DAT_DTO_ERR_LOCAL_LENGTH},
  {"LOC_QP_OP_ERR", DAT_DTO_ERR_LOCAL_EP},
  {"LOC_PROT_ERR", DAT_DTO_ERR_LOCAL_PROTECTION},
  {"LOC_ACCESS_ERR", DAT_DTO_ERR_LOCAL_PROTECTION},
  {"BAD_RESP_ERR", DAT_DTO_ERR_BAD_RESPONSE},
  {"REM_ACCESS_ERR", DAT_DTO_ERR_REMOTE_ACCESS},
  {"REM_INV_REQ_ERR", DAT_DTO_ERR_REMOTE_RESPONDER},
  {"REM_OP_ERR", DAT_DTO_ERR_REMOTE_RESPONDER},
  {"RETRY_EXC_ERR", DAT_DTO_ERR_TRANSPORT},
  {"FATAL_ERR", DAT_DTO_ERR_TRANSPORT},
  {"RNR_RETRY_EXC_ERR", DAT_DTO_ERR_RECEIVER_NOT_READY},
};

constexpr std::pair<const char*, DAT_EVENT_NUMBER> kSetupFailures[] = {
  {"ADDR_ERROR", DAT_CONNECTION_EVENT_UNREACHABLE},
  {"ROUTE_ERROR", DAT_CONNECTION_EVENT_UNREACHABLE},
  {"UNREACHABLE", DAT_CONNECTION_EVENT_UNREACHABLE},
};
// clang-format on

void a_failed_request_breaks_once(const char* verbs_status, DAT_DTO_COMPLETION_STATUS status) {
  const Pair pair;
  pair.connect();
  const Fault fault("fail-completion op=write nth=2 status="s + verbs_status);
  for (int n = 1; n <= 2; ++n) pair.client.write(n, pair.server.memory.remote());
  pair.client.hears(kBroken);
  pair.client.write(3, pair.server.memory.remote());
  pair.client.requests.completes(1);
  pair.client.requests.completes(2, status);
  pair.client.requests.completes(3, kFlushed);
  DAT_EVENT event{};
  dat::evd_dequeue(pair.client.connection, &event).gives(DAT_QUEUE_EMPTY);
}

void a_failed_setup_flushes_and_can_be_retried(const std::string& rule, DAT_EVENT_NUMBER outcome) {
  Pair pair;
  {
    const Fault fault(rule);
    pair.client.recv(1);
    pair.client.connect(pair.listener);
    pair.client.hears(outcome);
    pair.client.receives.completes(1, kFlushed);
  }
  dat::ep_reset(pair.client);
  pair.listener = Listener(pair.server_ia);
  pair.connect();
}

void a_qp_error_names_the_endpoint(const char* event) {
  const Pair pair;
  const int connection = fabric_sim_connections() + 1;
  pair.connect();
  pair.client.recv(1);
  const Fault fault("event type="s + event + " conn=" + std::to_string(connection));
  pair.ia.reports(DAT_ASYNC_ERROR_EP_BROKEN, pair.client, DAT_EP_OTHER_ERROR);
  pair.client.receives.completes(1, kFlushed);
  pair.client.hears(kBroken);
}

struct Release {
  const char* call;
  DAT_HANDLE (*make)(Ia& ia);
  const Call<DAT_RETURN (*)(DAT_HANDLE)>& free;
  DAT_COUNT reason;
};

// clang-format off
const Release kReleases[] = {
  {"ibv_dealloc_pd", [](Ia& ia) { return ia.new_pz(); }, dat::pz_free, DAT_PZ_OTHER_ERROR},
  {"ibv_dereg_mr", [](Ia& ia) { return ia.new_memory().handle; }, dat::lmr_free, DAT_LMR_OTHER_ERROR},
  {"ibv_dealloc_mw", [](Ia& ia) { return ia.new_rmr(); }, dat::rmr_free, DAT_RMR_OTHER_ERROR},
  {"ibv_destroy_srq", [](Ia& ia) { return ia.new_srq().handle; }, dat::srq_free, DAT_SRQ_OTHER_ERROR},
  {"ibv_destroy_qp", [](Ia& ia) { return Ep(ia).handle; }, dat::ep_free, DAT_EP_OTHER_ERROR},
};
// clang-format on

void is_reported_once_and_can_be_repeated(const Release& release) {
  Ia ia;
  DAT_HANDLE object = release.make(ia);
  const Fault fault("fail errno=EIO nth=1..2 call="s + release.call);
  for (int attempt = 0; attempt < 2; ++attempt) release.free(object).gives(DAT_INTERNAL_ERROR);
  ia.reports(DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, object, release.reason);
  DAT_EVENT event{};
  dat::evd_dequeue(ia.async, &event).gives(DAT_QUEUE_EMPTY);
  release.free(object);
}

const bool kFailureTests = [] {
  for (const auto& row : kStatusMap) {
    add_test(kOurChoice, "FailedRequest", row.first,
             [&] { a_failed_request_breaks_once(row.first, row.second); });
  }
  for (const auto& row : kSetupFailures) {
    add_test(kOurChoice, "FailedSetup", row.first, [&] {
      a_failed_setup_flushes_and_can_be_retried("cm-event type="s + row.first, row.second);
    });
  }
  add_test(kOurChoice, "FailedSetup", "RejectedByTheTransport", [] {
    a_failed_setup_flushes_and_can_be_retried("reject reason=stale",
                                              DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  });
  for (const char* call : {"rdma_resolve_route", "rdma_connect"}) {
    add_test(kOurChoice, "FailedSetup", call, [=] {
      a_failed_setup_flushes_and_can_be_retried("fail errno=ENOMEM call="s + call,
                                                DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    });
  }
  for (const Release& release : kReleases) {
    add_test(kOurChoice, "RefusedRelease", release.call,
             [&] { is_reported_once_and_can_be_repeated(release); });
  }
  for (const char* event : {"QP_FATAL", "QP_REQ_ERR", "QP_ACCESS_ERR"}) {
    add_test(kOurChoice, "QpError", event, [=] { a_qp_error_names_the_endpoint(event); });
  }
  return true;
}();

using SetupCalls = Unconnected;

OUR_CHOICE(SetupCalls, AnAddressWithoutARouteIsRefusedAtOnce) {
  Fault fault("fail call=rdma_resolve_addr errno=ENETUNREACH");
  client.connect(listener).gives({DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE});
  fault.remove();
  connect();
}

OUR_CHOICE(SetupCalls, AnAcceptThatFailsBeneathEndsBothSides) {
  client.connect(listener);
  DAT_CR_HANDLE request = listener.next_request();
  const Fault fault("fail call=rdma_accept errno=ENOMEM");
  server.accept(request);
  server.hears(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
  client.hears(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

using Device = Connected;

OUR_CHOICE(Device, AFatalErrorIsCatastrophicForEveryIa) {
  client.recv(1);
  const Fault fault("event type=DEVICE_FATAL");
  for (Ia* each : {&ia, &server_ia})
    each->reports(DAT_ASYNC_ERROR_IA_CATASTROPHIC, *each, DAT_IA_CATASTROPHIC_ERROR);
  client.receives.completes(1, kFlushed);
  client.hears(kBroken);
  for (Ia* each : {&ia, &server_ia}) each->close();
}

OUR_CHOICE(Device, RemovalIsCatastrophicAndLaterCallsFail) {
  const Fault fault("remove-device");
  ia.reports(DAT_ASYNC_ERROR_IA_CATASTROPHIC, ia, DAT_IA_CATASTROPHIC_ERROR);
  client.hears(kBroken);
  DAT_PZ_HANDLE pz = nullptr;
  EXPECT_NE(dat::pz_create(ia, &pz).type(), DAT_SUCCESS);
  for (Ia* each : {&ia, &server_ia}) each->close();
}

OUR_CHOICE(Device, AShortOutageOfThePortGoesUnnoticed) {
  Fault("port-down").fires();
  exchange();
  ia.async.stays_empty();
}

OUR_CHOICE(Device, AnOverrunCqIsAnOverflowOfItsEvds) {
  const Fault fault("overrun-cq op=write nth=1");
  client.write(1, server.memory.remote());
  const auto reported =
      ia.async.next(DAT_ASYNC_ERROR_EVD_OVERFLOW).event_data.asynch_error_event_data;
  EXPECT_TRUE(reported.dat_handle == client.requests.handle ||
              reported.dat_handle == client.receives.handle);
  client.hears(kBroken);
}

OUR_CHOICE(Device, AnSrqErrorNamesTheQueueAndEndsItsUse) {
  const Srq srq = server_ia.new_srq();
  const Ep passive(server_ia, {.srq = srq});
  connect(Ep(ia), passive);
  const Fault fault("event type=SRQ_ERR");
  server_ia.reports(DAT_ASYNC_ERROR_EP_BROKEN, srq, DAT_SRQ_OTHER_ERROR);
  passive.hears(kBroken);
  EXPECT_EQ(srq.query().srq_state, DAT_SRQ_STATE_ERROR);
  dat::srq_resize(srq, 100).gives(bad_state(DAT_INVALID_STATE_SRQ_ERROR));
  exchange();
}

OUR_CHOICE(Device, ACqThatCannotBeArmedIsAnInternalErrorOfTheIa) {
  const Fault fault("fail call=ibv_req_notify_cq errno=EIO");
  const Sleeper waiter([&] { client.requests.completes(1); });
  client.write(1, server.memory.remote());
  ia.reports(DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, ia, DAT_IA_OTHER_ERROR);
}

using Polling = Unconnected;

OUR_CHOICE(Polling, AFailureIsAnInternalErrorOfTheEvd) {
  dat::ep_free(client);
  client = Ep(ia, {.receives = client.requests, .requests = client.requests});
  connect();
  const Fault fault("fail call=ibv_poll_cq");
  client.write(1, server.memory.remote());
  ia.reports(DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, client.requests, DAT_EVD_OTHER_ERROR);
  client.hears(kBroken);
}

OUR_CHOICE(Device, AHeldCompletionArrivesOnceWhenReleased) {
  Fault fault("hold-completion op=write nth=1");
  client.write(1, server.memory.remote());
  fault.fires();
  client.requests.stays_empty();
  fault.release();
  client.requests.completes(1);
  client.requests.stays_empty();
}

using HeldCompletions = NoIa;

OUR_CHOICE(HeldCompletions, StillPrecedeTheDisconnect) {
  setenv("DAPL_DISCONNECT_TIMEOUT_MS", "600000", 1);
  Pair pair;
  const Evd both = pair.server_ia.new_evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
  pair.server = Ep(pair.server_ia, {.receives = both, .connection = both});
  pair.connect();
  Fault fault("hold-completion op=recv nth=1");
  pair.server.recv(1);
  pair.client.send(2);
  pair.client.requests.completes(2);
  fault.fires();
  pair.client.disconnect();
  both.stays_empty();
  fault.release();
  both.completes(1);
  pair.server.hears(kDisconnected);
}

OUR_CHOICE(HeldCompletions, DoNotKeepAGracefulDisconnectFromTakingEffectAfterThePeers) {
  setenv("DAPL_DISCONNECT_TIMEOUT_MS", "600000", 1);
  const Pair pair;
  pair.connect();
  pair.server.recv(1);
  Fault fault("hold-completion");
  pair.client.disconnect();
  fault.fires();
  pair.server.disconnect(DAT_CLOSE_GRACEFUL_FLAG);
  pair.server.send(2).gives(bad_state(DAT_INVALID_STATE_EP_DISCPENDING));
  fault.release();
  pair.server.receives.completes(1, kFlushed);
  pair.server.hears(kDisconnected);
}

OUR_CHOICE(HeldCompletions, OfAnEndpointOnAnSrqTimeOutForBoth) {
  setenv("DAPL_DISCONNECT_TIMEOUT_MS", "20", 1);
  Pair pair;
  const Srq srq = pair.ia.new_srq();
  pair.client = Ep(pair.ia, {.srq = srq});
  pair.connect();
  const Fault fault("hold-completion");
  pair.client.write(1, pair.server.memory.remote());
  pair.client.disconnect();
  pair.ia.reports(DAT_ASYNC_ERROR_TIMED_OUT, pair.client, DAT_EP_TRANSFER_TO_ERROR);
  pair.ia.reports(DAT_ASYNC_ERROR_TIMED_OUT, srq, DAT_SRQ_TRANSFER_TO_ERROR);
  pair.client.requests.completes(1, kFlushed);
  pair.client.hears(kDisconnected);
}

OUR_CHOICE(HeldCompletions, ShowThatAnAbortedAcceptHadBeenEstablished) {
  not_on_iwarp("an accept does not wait for the initiator");
  setenv("DAPL_DISCONNECT_TIMEOUT_MS", "600000", 1);
  Pair pair;
  const Evd both = pair.server_ia.new_evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
  pair.server = Ep(pair.server_ia, {.receives = both, .connection = both});
  // These hide every sign of the client: its confirmation, COMM_EST and its message.
  const Fault unconfirmed("drop-cm message=rtu");
  const Fault deaf("fail call=ibv_get_async_event errno=EIO", Fault::kMayNotFire);
  Fault unreported("hold-completion op=recv nth=1");
  pair.server.recv(1);
  pair.client.connect(pair.listener);
  pair.server.accept(pair.listener.next_request());
  pair.client.hears(kEstablished);
  pair.client.send(2);
  pair.client.requests.completes(2);
  unreported.fires();
  ASSERT_EQ(pair.server.state(), DAT_EP_STATE_COMPLETION_PENDING);
  pair.server.disconnect();
  unreported.release();
  pair.server.hears(kEstablished);
  both.completes(1);
  pair.server.hears(kDisconnected);
}

OUR_CHOICE(HeldCompletions, MakeADisconnectTimeOut) {
  setenv("DAPL_DISCONNECT_TIMEOUT_MS", "20", 1);
  const Pair pair;
  pair.connect();
  pair.client.recv(1);
  const Fault fault("hold-completion");
  pair.client.disconnect();
  pair.ia.reports(DAT_ASYNC_ERROR_TIMED_OUT, pair.client, DAT_EP_TRANSFER_TO_ERROR);
  pair.client.receives.completes(1, kFlushed);
  pair.client.hears(kDisconnected);
}

}  // namespace
}  // namespace conformance
