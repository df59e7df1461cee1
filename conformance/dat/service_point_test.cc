// Public, reserved and common service points, and handing a request from one to another.
#include "harness/suite.h"

namespace conformance {
namespace {

using Psp = Unconnected;

REQUIRED(Psp, QueryGivesBackWhatItWasMadeWith) {
  DAT_PSP_PARAM param{};
  dat::psp_query(listener.handle, DAT_PSP_FIELD_ALL, &param);
  EXPECT_EQ(param.ia_handle, server_ia.handle);
  EXPECT_EQ(param.conn_qual, listener.qualifier);
  EXPECT_EQ(param.evd_handle, listener.evd.handle);
  EXPECT_EQ(param.psp_flags, DAT_PSP_CONSUMER_FLAG);
}

OUR_CHOICE(Psp, CreateChecksItsArguments) {
  DAT_CONN_QUAL qualifier = free_qualifier(ia);
  const Evd evd = listener.evd;
  DAT_HANDLE out = nullptr;
  dat::psp_create(server_ia, 0, evd, DAT_PSP_CONSUMER_FLAG, &out).gives(bad_argument(2));
  dat::psp_create(server_ia, qualifier, server.receives, DAT_PSP_CONSUMER_FLAG, &out)
      .gives(bad_handle(DAT_INVALID_HANDLE_EVD_CR));
  dat::psp_create(server_ia, qualifier, evd, kUndefined, &out).gives(bad_argument(4));
  dat::psp_create(server_ia, qualifier, evd, DAT_PSP_CONSUMER_FLAG, nullptr).gives(bad_argument(5));
  dat::psp_create_any(server_ia, nullptr, evd, DAT_PSP_CONSUMER_FLAG, &out).gives(bad_argument(2));
  EXPECT_EQ(out, nullptr);
}

REQUIRED(Psp, AQualifierServesOneAtATime) {
  const Evd evd = ia.new_evd(DAT_EVD_CR_FLAG);
  DAT_HANDLE out = nullptr;
  dat::psp_create(server_ia, listener.qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG, &out)
      .gives(DAT_CONN_QUAL_IN_USE);
  dat::psp_create(ia, listener.qualifier, evd, DAT_PSP_CONSUMER_FLAG, &out)
      .gives(DAT_CONN_QUAL_IN_USE);
  dat::rsp_create(ia, listener.qualifier, client, evd, &out).gives(DAT_CONN_QUAL_IN_USE);
  EXPECT_EQ(client.state(), DAT_EP_STATE_UNCONNECTED);
  dat::psp_free(listener.handle);
  dat::psp_create(ia, listener.qualifier, evd, DAT_PSP_CONSUMER_FLAG, &out);
}

OUR_CHOICE(Psp, AQualifierMayBeWiderThanAPort) {
  listener.qualifier += DAT_UINT64{1} << 40;
  dat::psp_create(server_ia, listener.qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG,
                  &listener.handle);
  client.connect(listener);
  EXPECT_EQ(listener.evd.next().event_data.cr_arrival_event_data.conn_qual, listener.qualifier);
}

REQUIRED(Psp, CreateAnyPicksDistinctUnprivilegedQualifiers) {
  DAT_CONN_QUAL first = 0;
  dat::psp_create_any(server_ia, &first, listener.evd, DAT_PSP_CONSUMER_FLAG, &listener.handle);
  dat::psp_create_any(server_ia, &listener.qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG,
                      &listener.handle);
  EXPECT_GE(first, 1024);
  EXPECT_NE(first, listener.qualifier);
  connect();
}

REQUIRED(Psp, RequestsAndConnectionsOutliveIt) {
  connect();
  const Ep late(ia);
  late.connect(listener);
  DAT_CR_HANDLE request = listener.next_request();
  dat::psp_free(listener.handle);
  Ep(server_ia).accept(request);
  late.hears(kEstablished);
  exchange();
}

// Gives the endpoint that the provider made the PZ and EVDs of `model`.
Ep adopt(DAT_EP_HANDLE made, Ep model) {
  const DAT_EP_PARAM param = model.query();
  dat::ep_modify(made,
                 DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
                     DAT_EP_FIELD_REQUEST_EVD_HANDLE | DAT_EP_FIELD_CONNECT_EVD_HANDLE,
                 &param);
  model.handle = made;
  return model;
}

struct ProviderEp : Unconnected {
  ProviderEp() {
    ia.needs_provided_endpoints();
    listener = Listener(server_ia, DAT_PSP_PROVIDER_FLAG);
    client.connect(listener);
    request = listener.next_request();
    made = query_request(request).local_ep_handle;
  }

  DAT_CR_HANDLE request;
  DAT_EP_HANDLE made;
};

OPTIONAL(ProviderEp, ComesBareAndMatchedToTheRequest) {
  DAT_EP_PARAM param{};
  dat::ep_query(made, DAT_EP_FIELD_ALL, &param);
  EXPECT_EQ(param.ep_state, DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING);
  for (DAT_HANDLE part : {param.pz_handle, param.recv_evd_handle, param.request_evd_handle,
                          param.connect_evd_handle}) {
    EXPECT_EQ(part, nullptr);
  }
  EXPECT_GE(param.ep_attr.max_rdma_read_in, usual_attributes().max_rdma_read_out);
}

OPTIONAL(ProviderEp, IsEquippedAndThenAcceptedWithANullHandle) {
  if (beyond_dat()) {
    server.accept(request).gives(bad_handle(DAT_INVALID_HANDLE_EP));
    dat::cr_accept(request, nullptr, 0, nullptr).gives(bad_handle(DAT_INVALID_HANDLE_EP));
  }
  server = adopt(made, server);
  dat::cr_accept(request, nullptr, 0, nullptr);
  client.hears(kEstablished);
  server.hears(kEstablished);
  exchange();
  dat::ep_free(server);
}

OPTIONAL(ProviderEp, IsTakenBackByARejection) {
  reject(request);
  client.hears(DAT_CONNECTION_EVENT_PEER_REJECTED);
  if (beyond_dat()) dat::ep_free(made).gives(bad_handle(DAT_INVALID_HANDLE_EP));
}

struct Rsp : Unconnected {
  Listener reserved{server_ia, server};
};

REQUIRED(Rsp, QueryGivesBackWhatItWasMadeWith) {
  DAT_RSP_PARAM param{};
  dat::rsp_query(reserved.handle, DAT_RSP_FIELD_ALL, &param);
  EXPECT_EQ(param.ia_handle, server_ia.handle);
  EXPECT_EQ(param.conn_qual, reserved.qualifier);
  EXPECT_EQ(param.evd_handle, reserved.evd.handle);
  EXPECT_EQ(param.ep_handle, server.handle);
}

OUR_CHOICE(Rsp, CreateChecksItsArguments) {
  const DAT_CONN_QUAL qualifier = free_qualifier(ia);
  const Ep spare(server_ia);
  DAT_HANDLE out = nullptr;
  dat::rsp_create(server_ia, qualifier, server, reserved.evd, &out)
      .gives(bad_state(DAT_INVALID_STATE_EP_RESERVED));
  dat::rsp_create(server_ia, 0, spare, reserved.evd, &out).gives(bad_argument(2));
  dat::rsp_create(server_ia, qualifier, server_ia.pz, reserved.evd, &out)
      .gives(bad_handle(DAT_INVALID_HANDLE_EP));
  dat::rsp_create(server_ia, qualifier, spare, spare.receives, &out)
      .gives(bad_handle(DAT_INVALID_HANDLE_EVD_CR));
  dat::rsp_create(server_ia, qualifier, spare, reserved.evd, nullptr).gives(bad_argument(5));
  EXPECT_EQ(spare.state(), DAT_EP_STATE_UNCONNECTED);
}

REQUIRED(Rsp, ConnectsItsEndpointEvenOnceFreed) {
  client.connect(reserved);
  DAT_CR_HANDLE request = reserved.next_request();
  EXPECT_EQ(query_request(request).local_ep_handle, server.handle);
  dat::rsp_free(reserved.handle);
  dat::cr_accept(request, nullptr, 0, nullptr);
  client.hears(kEstablished);
  server.hears(kEstablished);
  exchange();
}

REQUIRED(Rsp, TakesOneRequestOnly) {
  client.connect(reserved);
  reserved.next_request();
  const Ep second(ia);
  second.connect(reserved);
  second.hears(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  reserved.evd.stays_empty();
}

REQUIRED(Rsp, ARejectionReleasesTheEndpoint) {
  client.connect(reserved);
  reject(reserved.next_request());
  EXPECT_EQ(server.state(), DAT_EP_STATE_UNCONNECTED);
  client.hears(DAT_CONNECTION_EVENT_PEER_REJECTED);
}

REQUIRED(Rsp, FreeingItReleasesTheEndpoint) {
  dat::rsp_free(reserved.handle);
  EXPECT_EQ(server.state(), DAT_EP_STATE_UNCONNECTED);
  connect();
}

REQUIRED(Rsp, ANullEndpointAsksTheProviderForOne) {
  reserved = Listener(server_ia, nullptr);
  client.connect(reserved);
  DAT_CR_HANDLE request = reserved.next_request();
  server = adopt(query_request(request).local_ep_handle, server);
  dat::cr_accept(request, nullptr, 0, nullptr);
  client.hears(kEstablished);
  server.hears(kEstablished);
}

using Handoff = Unconnected;

REQUIRED(Handoff, RaisesTheRequestAtTheOtherQualifier) {
  const Listener second(server_ia);
  client.connect(listener, "hello");
  DAT_CR_HANDLE first = listener.next_request();
  dat::cr_handoff(first, second.qualifier);
  if (beyond_dat())
    dat::cr_handoff(first, second.qualifier).gives(bad_handle(DAT_INVALID_HANDLE_CR));
  const auto arrival =
      second.evd.next(DAT_CONNECTION_REQUEST_EVENT).event_data.cr_arrival_event_data;
  EXPECT_EQ(arrival.conn_qual, second.qualifier);
  EXPECT_TRUE(carries(query_request(arrival.cr_handle), "hello"));
  server.accept(arrival.cr_handle);
  client.hears(kEstablished);
  server.hears(kEstablished);
  exchange();
}

OUR_CHOICE(Handoff, MayGoToAReservedServicePoint) {
  const Listener reserved(server_ia, server);
  client.connect(listener);
  dat::cr_handoff(listener.next_request(), reserved.qualifier);
  dat::cr_accept(reserved.next_request(), nullptr, 0, nullptr);
  server.hears(kEstablished);
}

OUR_CHOICE(Handoff, NeedsAListener) {
  client.connect(listener);
  DAT_CR_HANDLE request = listener.next_request();
  dat::cr_handoff(request, free_qualifier(ia)).gives(bad_argument(2));
  server.accept(request);
  client.hears(kEstablished);
}

#if SUITE_DAT == 2
struct Csp : Unconnected {
  Result create(DAT_COMM* with_comm, DAT_IA_ADDRESS_PTR at, Where where = {}) const {
    DAT_HANDLE out = nullptr;
    return dat::csp_create(server_ia, with_comm, at, common.evd, &out, where);
  }

  Listener common = common_listener(server_ia);
  Address address{address_text(common.address), common.qualifier};
  DAT_COMM comm{common.address->sa_family, SOCK_STREAM, IPPROTO_TCP};
};

OPTIONAL(Csp, QueryGivesBackWhatItWasMadeWith) {
  DAT_CSP_PARAM param{};
  dat::csp_query(common.handle, DAT_CSP_FIELD_ALL, &param);
  EXPECT_EQ(param.ia_handle, server_ia.handle);
  EXPECT_EQ(param.comm->type, SOCK_STREAM);
  EXPECT_EQ(address_text(param.address_ptr), address_text(common.address));
  EXPECT_EQ(param.evd_handle, common.evd.handle);
}

OPTIONAL(Csp, TakesACommonConnectToItsAddressAndPort) {
  char data[] = "hello";
  dat::ep_common_connect(client, address, DAT_TIMEOUT_INFINITE, 5, data);
  const auto arrival =
      common.evd.next(DAT_CONNECTION_REQUEST_EVENT).event_data.cr_arrival_event_data;
  EXPECT_EQ(arrival.sp_handle.csp_handle, common.handle);
  EXPECT_EQ(arrival.truncate_flag, DAT_FALSE);
  EXPECT_TRUE(carries(query_request(arrival.cr_handle), "hello"));
  server.accept(arrival.cr_handle);
  client.hears(kEstablished);
  server.hears(kEstablished);
  exchange();
}

OUR_CHOICE(Csp, AWildcardAndAnAddressCannotShareAPort) {
  const char* const wildcard = ia.address()->sa_family == AF_INET ? "0.0.0.0" : "::";
  create(&comm, Address(wildcard, listener.qualifier)).gives(DAT_PORT_IN_USE);
  const DAT_CONN_QUAL qualifier = free_qualifier(ia);
  create(&comm, Address(wildcard, qualifier));
  DAT_PSP_HANDLE none = nullptr;
  dat::psp_create(server_ia, qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG, &none)
      .gives(DAT_CONN_QUAL_IN_USE);
}

OPTIONAL(Csp, APortServesOneAtATime) {
  create(&comm, address).gives(DAT_PORT_IN_USE);
  dat::csp_free(common.handle);
  create(&comm, address);
}

OUR_CHOICE(Csp, CreateChecksItsArguments) {
  dat::csp_free(common.handle);
  DAT_COMM datagrams{comm.domain, SOCK_DGRAM, IPPROTO_UDP};
  create(&datagrams, address).gives(DAT_COMM_NOT_SUPPORTED);
  create(nullptr, address).gives(bad_argument(2));
  create(&comm, nullptr).gives(bad_argument(3));
  create(&comm, Address("192.0.2.1", common.qualifier)).gives(DAT_INVALID_ADDRESS);
}

OUR_CHOICE(Csp, CommonConnectChecksItsArguments) {
  dat::ep_common_connect(client, nullptr, DAT_TIMEOUT_INFINITE, 0, nullptr).gives(bad_argument(2));
  dat::ep_common_connect(client, address, 0, 0, nullptr).gives(bad_argument(3));
  Address malformed = address;
  malformed.storage.ss_family = AF_UNIX;
  dat::ep_common_connect(client, malformed, DAT_TIMEOUT_INFINITE, 0, nullptr)
      .gives(DAT_INVALID_ADDRESS);
  connect();
  dat::ep_common_connect(client, address, DAT_TIMEOUT_INFINITE, 0, nullptr)
      .gives(bad_state(DAT_INVALID_STATE_EP_CONNECTED));
}
#endif

}  // namespace
}  // namespace conformance
