// Connecting, accepting and rejecting, and the private data that goes with them.
#include "harness/suite.h"

namespace conformance {
namespace {

struct Connect : Unconnected {
  Result connect_to(DAT_IA_ADDRESS_PTR address, DAT_QOS qos = DAT_QOS_BEST_EFFORT,
                    DAT_CONNECT_FLAGS flags = DAT_CONNECT_DEFAULT_FLAG, Where where = {}) const {
    return dat::ep_connect(client, address, listener.qualifier, DAT_TIMEOUT_INFINITE, 0, nullptr,
                           qos, flags, where);
  }
};

std::string pattern(size_t size, char first) {
  std::string bytes(size, first);
  for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<char>(first + i * 7);
  return bytes;
}

REQUIRED(Connect, TheRequestSaysWhereItArrivedAndWhoAsks) {
  client.connect(listener);
  const auto arrival =
      listener.evd.next(DAT_CONNECTION_REQUEST_EVENT).event_data.cr_arrival_event_data;
  EXPECT_EQ(arrival.sp_handle.psp_handle, listener.handle);
  EXPECT_EQ(arrival.conn_qual, listener.qualifier);
  EXPECT_EQ(address_text(arrival.local_ia_address_ptr), address_text(server_ia.address()));
  const DAT_CR_PARAM request = query_request(arrival.cr_handle);
  EXPECT_EQ(address_text(request.remote_ia_address_ptr), address_text(ia.address()));
  EXPECT_EQ(request.local_ep_handle, nullptr);
  EXPECT_TRUE(carries(request, ""));
}

REQUIRED(Connect, EachSideLearnsTheOthersAddressAndPort) {
  connect();
  const DAT_EP_PARAM active = client.query();
  const DAT_EP_PARAM passive = server.query();
  EXPECT_EQ(active.ep_state, DAT_EP_STATE_CONNECTED);
  EXPECT_EQ(passive.ep_state, DAT_EP_STATE_CONNECTED);
  EXPECT_EQ(address_text(active.remote_ia_address_ptr), address_text(passive.local_ia_address_ptr));
  EXPECT_EQ(address_text(passive.remote_ia_address_ptr), address_text(ia.address()));
  EXPECT_EQ(active.remote_port_qual, passive.local_port_qual);
  EXPECT_EQ(passive.remote_port_qual, active.local_port_qual);
}

void private_data_arrives_whole(size_t size) {
  const Pair pair;
  pair.client.connect(pair.listener, pattern(size, 'c'));
  DAT_CR_HANDLE request = pair.listener.next_request();
  EXPECT_TRUE(carries(query_request(request), pattern(size, 'c')));
  pair.server.accept(request, pattern(size, 's'));
  const DAT_CONNECTION_EVENT_DATA answer = pair.client.hears(kEstablished);
  EXPECT_EQ(pair.server.hears(kEstablished).private_data_size, 0);
  pair.exchange();
  EXPECT_TRUE(carries(answer, pattern(size, 's')));  // still valid
}

// rdma_cm carries 56 bytes with a request, and DAT demands 64.
const bool kPrivateDataTests = [] {
  for (const size_t size : {1, 52, 54, 56, 57, 64}) {
    add_test(kRequired, "PrivateData", "Of" + std::to_string(size) + "BytesArrivesWhole",
             [=] { private_data_arrives_whole(size); });
  }
  return true;
}();

REQUIRED(Connect, ChecksItsArguments) {
  const std::string too_long(ia.provider.max_private_data_size + 1, 'x');
  client.connect(listener, too_long).gives(bad_argument(5));
  if (!beyond_dat()) return;
  connect_to(nullptr).gives(bad_argument(2));
  client.connect(listener, {}, 0).gives(bad_argument(4));
  dat::ep_connect(client, listener.address, listener.qualifier, DAT_TIMEOUT_INFINITE, 4, nullptr,
                  DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG)
      .gives(bad_argument(6));
  connect_to(listener.address, DAT_QOS_BEST_EFFORT, kUndefined).gives(bad_argument(8));
  connect();
}

REQUIRED(Connect, RefusesModelsThatAreNotAdvertised) {
  if (ia.provider.supports_multipath || ia.provider.dat_qos_supported & DAT_QOS_PREMIUM) {
    skip("the provider offers multipathing or premium QoS");
  }
  connect_to(listener.address, DAT_QOS_PREMIUM).gives(DAT_MODEL_NOT_SUPPORTED);
  connect_to(listener.address, DAT_QOS_BEST_EFFORT, static_cast<DAT_CONNECT_FLAGS>(kDat2 ? 2 : 1))
      .gives(DAT_MODEL_NOT_SUPPORTED);
}

OUR_CHOICE(Connect, RefusesAnAddressOfAnotherFamily) {
  Address address(address_text(listener.address));
  address.storage.ss_family = AF_UNIX;
  connect_to(address).gives({DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED});
  connect();
}

OUR_CHOICE(Connect, RefusesAMulticastAddress) {
  // Whatever the provider makes of the address, nothing is to leave the machine.
  Fault fence("fail call=rdma_resolve_addr errno=ENETUNREACH", Fault::kMayNotFire);
  connect_to(Address("224.0.0.1")).gives({DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED});
}

REQUIRED(Connect, WithNoListenerIsRejectedButNotByThePeer) {
  dat::psp_free(listener.handle);
  client.recv(1);
  client.connect(listener, {}, patience());
  client.hears(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  if (beyond_dat()) client.receives.completes(1, kFlushed);
  client.connection.stays_empty();
}

REQUIRED(Connect, TimesOutWhenNobodyAnswers) {
  client.recv(1);
  client.connect(listener, {}, 2 * kMoment);
  client.hears(DAT_CONNECTION_EVENT_TIMED_OUT);
  if (beyond_dat()) client.receives.completes(1, kFlushed);
  client.connection.stays_empty();
}

OUR_CHOICE(Connect, AcceptingAnAbandonedRequestFailsAsAnEvent) {
  client.connect(listener);
  DAT_CR_HANDLE request = listener.next_request();
  client.disconnect();
  client.hears(kDisconnected);
  server.accept(request);
  server.hears(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
}

REQUIRED(Connect, ARejectionReachesTheInitiatorWhoMayTryAgain) {
  client.connect(listener);
  reject(listener.next_request());
  client.hears(DAT_CONNECTION_EVENT_PEER_REJECTED);
  dat::ep_reset(client);
  connect();
  exchange();
}

#if SUITE_DAT == 2
OUR_CHOICE(Connect, ARejectionCarriesPrivateData) {
  client.connect(listener);
  DAT_CR_HANDLE request = listener.next_request();
  reject(request, pattern(ia.provider.max_private_data_size + 1, 'r')).gives(bad_argument(2));
  dat::cr_reject(request, 4, nullptr).gives(bad_argument(3));
  reject(request, pattern(64, 'r'));
  EXPECT_TRUE(carries(client.hears(DAT_CONNECTION_EVENT_PEER_REJECTED), pattern(64, 'r')));
}
#endif

REQUIRED(Connect, ARefusedAcceptLeavesEverythingAsItWas) {
  const Ep busy(server_ia);
  connect(Ep(ia), busy);
  client.connect(listener);
  DAT_CR_HANDLE request = listener.next_request();
  server.accept(request, pattern(ia.provider.max_private_data_size + 1, 's'))
      .gives(bad_argument(3));
  if (beyond_dat()) {
    dat::cr_accept(request, server, 4, nullptr).gives(bad_argument(4));
    dat::cr_accept(request, nullptr, 0, nullptr).gives(bad_handle(DAT_INVALID_HANDLE_EP));
    busy.accept(request).gives(bad_state(DAT_INVALID_STATE_EP_CONNECTED));
    Ep(server_ia, {.connection = nullptr}).accept(request).gives(bad_handle(DAT_INVALID_HANDLE_EP));
  }
  server.accept(request);
  client.hears(kEstablished);
}

REQUIRED(Connect, WorksWithinOneIa) {
  client = Ep(server_ia);
  connect();
  exchange();
}

REQUIRED(Connect, ManyRequestsMayBePendingAndAnsweredInAnyOrder) {
  std::vector<std::pair<Ep, DAT_CR_HANDLE>> pending;
  for (int n = 0; n < 6; ++n) {
    const Ep active(ia);
    active.connect(listener, std::to_string(n));
    pending.emplace_back(active, listener.next_request());
  }
  for (int n = 5; n >= 0; --n) {
    EXPECT_TRUE(carries(query_request(pending[n].second), std::to_string(n)));
    Ep(server_ia).accept(pending[n].second, std::to_string(n));
    EXPECT_TRUE(carries(pending[n].first.hears(kEstablished), std::to_string(n)));
  }
}

struct DupConnect : Connected {
  Result duplicate(DAT_EP_HANDLE model, DAT_TIMEOUT timeout = DAT_TIMEOUT_INFINITE,
                   DAT_QOS qos = DAT_QOS_BEST_EFFORT, Where where = {}) const {
    char data[] = "twin";
    return dat::ep_dup_connect(twin, model, timeout, 4, data, qos, where);
  }

  Ep twin{ia};
};

REQUIRED(DupConnect, ReachesTheSameService) {
  duplicate(client);
  DAT_CR_HANDLE request = listener.next_request();
  EXPECT_TRUE(carries(query_request(request), "twin"));
  Ep(server_ia).accept(request);
  twin.hears(kEstablished);
  exchange();
}

REQUIRED(DupConnect, ChecksItsArguments) {
  duplicate(ia.pz).gives(DAT_INVALID_HANDLE);
  duplicate(Ep(ia)).gives(bad_state(DAT_INVALID_STATE_EP_UNCONNECTED));
  if (beyond_dat()) duplicate(client, 0).gives(bad_argument(3));
  if (!(ia.provider.dat_qos_supported & DAT_QOS_PREMIUM)) {
    duplicate(client, DAT_TIMEOUT_INFINITE, DAT_QOS_PREMIUM).gives(DAT_MODEL_NOT_SUPPORTED);
  }
  twin = client;
  duplicate(client).gives(bad_state(DAT_INVALID_STATE_EP_CONNECTED));
}

using Versions = Unconnected;

OUR_CHOICE(Versions, AProgramOfTheOtherVersionConnectsAndEchoes) {
  const std::string other = kDat2 ? "1.2" : "2.0";
  if (!is_listed(other)) skip("dat.conf has no DAT " + other + " entry of this name");
  Program peer({.role = {"echo", std::to_string(listener.qualifier)}, .version = other});
  DAT_CR_HANDLE request = listener.next_request();
  EXPECT_TRUE(carries(query_request(request), other));
  server.recv(1, {server.memory.local(64)});
  server.accept(request);
  server.hears(kEstablished);
  server.send(2);
  server.receives.completes(1);
  EXPECT_EQ(server.memory.bytes(64), server.memory.bytes(0));
  server.disconnect(DAT_CLOSE_GRACEFUL_FLAG);
  peer.succeeds();
}

}  // namespace
}  // namespace conformance
