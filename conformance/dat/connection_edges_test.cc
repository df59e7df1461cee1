// Rare turns in the life of a connection, a request or a listener.
#include <cstdlib>

#include "harness/suite.h"

namespace conformance {
namespace {

using namespace std::string_literals;

std::string latest_connection() { return " conn=" + std::to_string(fabric_sim_connections()); }

using Edge = Unconnected;
using ConnectedEdge = Connected;

OUR_CHOICE(Edge, DataThatOvertakesTheConfirmationStillFollowsEstablished) {
  const Evd all = server_ia.new_evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
  server = Ep(server_ia, {.receives = all, .connection = all});
  const Fault fault("drop-cm message=rtu");
  server.recv(1);
  client.connect(listener);
  server.accept(listener.next_request());
  client.hears(kEstablished);
  client.send(2);
  all.next(kEstablished);
  all.completes(1);
}

OUR_CHOICE(Edge, ADisconnectThatOvertakesTheConfirmationStillFollowsEstablished) {
  const Fault fault("drop-cm message=rtu");
  client.connect(listener);
  server.accept(listener.next_request());
  client.hears(kEstablished);
  client.disconnect();
  server.connection.next(kEstablished);
  server.hears(kDisconnected);
}

OUR_CHOICE(Edge, AFailedResolutionIsRetriedIfItTimedOut) {
  for (const char* step : {"ADDR_ERROR", "ROUTE_ERROR"}) {
    const Fault fault("cm-event nth=1 type="s + step);
    connect(Ep(ia), Ep(server_ia));
  }
}

REQUIRED(Edge, PrivateDataThatLooksLikeFramingArrivesAsItWas) {
  const std::string frame = "\xd4part\x01"s + std::string(50, '\x01');
  const std::string trailer = std::string(52, '\0') + "\xd4\x70\x1e\x02";
  const std::string overlong_trailer = std::string(52, '\0') + "\xd4\x70\x1e\x7f";
  for (const std::string& data : {frame, trailer, overlong_trailer}) {
    Ep(ia).connect(listener, data);
    EXPECT_TRUE(carries(query_request(listener.next_request()), data));
  }
}

OUR_CHOICE(Edge, FreeingAnEvdRejectsTheRequestsThatWaitInIt) {
  client.connect(listener);
  listener.evd.fills_to(1);
  dat::psp_free(listener.handle);
  dat::evd_free(listener.evd);
  client.hears(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

OUR_CHOICE(Edge, UnansweredRequestsDoNotHoldUpAGracefulClose) {
  DAT_HANDLE async = nullptr;
  DAT_HANDLE other = nullptr;
  dat::ia_open(8, &async, &other);
  Listener bare;
  dat::evd_create(other, 4, nullptr, DAT_EVD_CR_FLAG, &bare.evd.handle);
  dat::psp_create_any(other, &bare.qualifier, bare.evd, DAT_PSP_PROVIDER_FLAG, &bare.handle);
  bare.address = listener.address;
  client.connect(bare);
  bare.next_request();
  dat::psp_free(bare.handle);
  dat::evd_free(bare.evd);
  dat::ia_close(other, DAT_CLOSE_GRACEFUL_FLAG);
  client.hears(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

OUR_CHOICE(Edge, AHandoffWithoutMemoryLeavesTheRequestWhereItWas) {
  const Listener other(server_ia, DAT_PSP_PROVIDER_FLAG);
  client.connect(listener);
  DAT_CR_HANDLE request = listener.next_request();
  for (int nth = 1;; ++nth) {
    const Fault fault("fail call=malloc nth=" + std::to_string(nth), Fault::kMayNotFire);
    Result result = dat::cr_handoff(request, other.qualifier);
    if (fault.fired() == 0) break;
    result.gives(out_of(DAT_RESOURCE_MEMORY));
  }
  reject(other.next_request());
  client.hears(DAT_CONNECTION_EVENT_PEER_REJECTED);
}

OUR_CHOICE(Edge, AListenerThatCannotBindSaysWhy) {
  const std::pair<const char*, Error> outcomes[] = {{"EACCES", bad_argument(2)},
                                                    {"ENODEV", out_of(DAT_RESOURCE_DEVICE)}};
  for (const auto& [error, expected] : outcomes) {
    const Fault fault("fail call=rdma_bind_addr errno="s + error);
    DAT_HANDLE psp = nullptr;
    dat::psp_create(server_ia, 80, listener.evd, DAT_PSP_CONSUMER_FLAG, &psp).gives(expected);
  }
  {
    const Fault fault("fail call=rdma_bind_addr errno=EADDRINUSE");
    DAT_CONN_QUAL qualifier = 0;
    DAT_HANDLE psp = nullptr;
    dat::psp_create_any(server_ia, &qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG, &psp)
        .gives(DAT_CONN_QUAL_UNAVAILABLE);
  }
#if SUITE_DAT == 2
  const Fault fault("fail call=rdma_bind_addr errno=EACCES");
  DAT_COMM comm{listener.address->sa_family, SOCK_STREAM, 0};
  DAT_HANDLE csp = nullptr;
  dat::csp_create(server_ia, &comm, listener.address, listener.evd, &csp).gives(bad_argument(3));
#endif
}

OUR_CHOICE(ConnectedEdge, AChangeOfAddressIsIgnoredButARemovalIsNot) {
  Fault("cm-event type=ADDR_CHANGE side=active at=0s" + latest_connection()).fires();
  exchange();
  const Fault removal("cm-event type=DEVICE_REMOVAL side=active at=0s" + latest_connection());
  ia.reports(DAT_ASYNC_ERROR_IA_CATASTROPHIC, ia, DAT_IA_CATASTROPHIC_ERROR);
  client.hears(kBroken);
}

OUR_CHOICE(ConnectedEdge, ALateConnectionErrorBreaksOnce) {
  const Fault fault("cm-event type=UNREACHABLE side=active at=0s" + latest_connection());
  client.hears(kBroken);
  client.connection.stays_empty();
}

// On iWARP the initiator's QP may take the message before the event that it is connected is read.
OUR_CHOICE(Edge, TheAcceptingSideMaySendFirstAndEstablishedStillComesBefore) {
  for (int round = 0; round < 20; ++round) {
    const Evd both = ia.new_evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
    const Ep active(ia, {.receives = both, .connection = both});
    const Ep passive(server_ia);
    active.recv(1);
    active.connect(listener);
    passive.accept(listener.next_request(), "welcome");
    passive.hears(kEstablished);
    passive.send(2);
    EXPECT_TRUE(carries(active.hears(kEstablished), "welcome"));
    both.completes(1);
  }
}

using Environment = NoIa;

OUR_CHOICE(Environment, AnUnansweredGracefulDisconnectTimesOut) {
  setenv("DAPL_DISCONNECT_TIMEOUT_MS", "30", 1);
  const Pair pair;
  pair.connect();
  const Fault fault("drop-cm message=dreq");
  pair.client.disconnect(DAT_CLOSE_GRACEFUL_FLAG);
  // On iWARP the close is reported at once, and TCP sees to the rest.
  if (!on_iwarp())
    pair.ia.reports(DAT_ASYNC_ERROR_TIMED_OUT, pair.client, DAT_EP_TRANSFER_TO_ERROR);
  pair.client.hears(kDisconnected);
  pair.ia.async.stays_empty();
}

// Its retransmissions take over a minute to run out, so the rule reports that they have.
OUR_CHOICE(Environment, AGracefulDisconnectTimesOutWhenTheConnectionManagerGivesUp) {
  not_on_iwarp("a disconnect does not wait for the peer's answer");
  setenv("DAPL_DISCONNECT_TIMEOUT_MS", "3600000", 1);
  const Pair pair;
  pair.connect();
  const Fault lost("drop-cm message=dreq");
  pair.client.disconnect(DAT_CLOSE_GRACEFUL_FLAG);
  lost.fires();
  const Fault gives_up("cm-event type=UNREACHABLE side=active at=0s" + latest_connection());
  pair.ia.reports(DAT_ASYNC_ERROR_TIMED_OUT, pair.client, DAT_EP_TRANSFER_TO_ERROR);
  pair.client.hears(kDisconnected);
}

OUR_CHOICE(Edge, AnAbandonedRequestMayStillBeAcceptedRejectedOrHandedOff) {
  const Listener other(server_ia);
  DAT_CR_HANDLE requests[2];
  for (DAT_CR_HANDLE& request : requests) {
    const Ep active(ia);
    active.connect(listener);
    request = listener.next_request();
    dat::ep_free(active);
  }
  connect();  // by now the server has heard of both
  reject(requests[0]);
  dat::cr_handoff(requests[1], other.qualifier);
  const Ep passive(server_ia);
  passive.accept(other.next_request());
  passive.hears(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
}

#if SUITE_DAT == 2
OUR_CHOICE(Edge, ACspCannotListenOnALocalAddressThatIsNotItsPorts) {
  DAT_COMM comm{AF_INET, SOCK_STREAM, IPPROTO_TCP};
  DAT_HANDLE csp = nullptr;
  dat::csp_create(server_ia, &comm, Address("127.0.0.1"), listener.evd, &csp)
      .gives({DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE});
}

OUR_CHOICE(Edge, ACspMayListenOnTheWildcardAddress) {
  const int family = ia.address()->sa_family;
  DAT_COMM comm{family, SOCK_STREAM, IPPROTO_TCP};
  listener.qualifier = free_qualifier(ia);
  dat::csp_create(server_ia, &comm,
                  Address(family == AF_INET ? "0.0.0.0" : "::", listener.qualifier), listener.evd,
                  &listener.handle);
  connect();
}
#endif

}  // namespace
}  // namespace conformance
