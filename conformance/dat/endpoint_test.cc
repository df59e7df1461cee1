// Creating, querying and modifying endpoints.
#include "harness/suite.h"

namespace conformance {
namespace {

struct Endpoint : Unconnected {
  Result create(const DAT_EP_ATTR& attributes, Where where = {}) const {
    DAT_EP_HANDLE out = nullptr;
    return dat::ep_create(ia, ia.pz, client.receives, client.requests, client.connection,
                          &attributes, &out, where);
  }
};

REQUIRED(Endpoint, QueryGivesBackWhatItWasMadeWith) {
  const DAT_EP_PARAM param = client.query();
  EXPECT_EQ(param.ia_handle, ia.handle);
  EXPECT_EQ(param.ep_state, DAT_EP_STATE_UNCONNECTED);
  EXPECT_EQ(param.pz_handle, ia.pz);
  EXPECT_EQ(param.recv_evd_handle, client.receives.handle);
  EXPECT_EQ(param.request_evd_handle, client.requests.handle);
  EXPECT_EQ(param.connect_evd_handle, client.connection.handle);
  EXPECT_EQ(param.srq_handle, nullptr);
  EXPECT_EQ(param.ep_attr.max_message_size, usual_attributes().max_message_size);
  EXPECT_GE(param.ep_attr.max_recv_dtos, 16);
  EXPECT_GE(param.ep_attr.max_request_iov, 4);
  EXPECT_EQ(param.ep_attr.max_rdma_read_out, 4);
}

OUR_CHOICE(Endpoint, DefaultAttributesAreUsable) {
  dat::ep_create(ia, ia.pz, client.receives, client.requests, client.connection, nullptr,
                 &client.handle);
  connect();
  exchange();
  client.read(1, server.memory.remote());
  client.requests.completes(1);
}

OUR_CHOICE(Endpoint, CreateNamesTheHandleThatIsWrong) {
  DAT_HANDLE dto = client.receives;
  DAT_HANDLE connection = client.connection;
  DAT_HANDLE out = nullptr;
  dat::ep_create(ia, dto, dto, dto, connection, nullptr, &out)
      .gives(bad_handle(DAT_INVALID_HANDLE_PZ));
  dat::ep_create(ia, ia.pz, connection, dto, connection, nullptr, &out)
      .gives(bad_handle(DAT_INVALID_HANDLE_EVD_RECV));
  dat::ep_create(ia, ia.pz, dto, connection, connection, nullptr, &out)
      .gives(bad_handle(DAT_INVALID_HANDLE_EVD_REQUEST));
  dat::ep_create(ia, ia.pz, dto, dto, dto, nullptr, &out)
      .gives(bad_handle(DAT_INVALID_HANDLE_EVD_CONN));
  dat::ep_create(ia, ia.pz, dto, dto, connection, nullptr, nullptr).gives(bad_argument(7));
  EXPECT_EQ(out, nullptr);
}

OUR_CHOICE(Endpoint, CreateRefusesBadAttributes) {
  create(with(&DAT_EP_ATTR::max_recv_dtos, -1)).gives(bad_argument(6));
  create(with(&DAT_EP_ATTR::max_request_iov, -1)).gives(bad_argument(6));
  create(with(&DAT_EP_ATTR::recv_completion_flags, kUndefined)).gives(bad_argument(6));
  create(with(&DAT_EP_ATTR::recv_completion_flags, DAT_COMPLETION_SUPPRESS_FLAG))
      .gives(bad_argument(6));
  create(with(&DAT_EP_ATTR::recv_completion_flags, DAT_COMPLETION_BARRIER_FENCE_FLAG))
      .gives(bad_argument(6));
}

OUR_CHOICE(Endpoint, AQosThatIsNotAdvertisedIsAnUnsupportedModel) {
  if (ia.provider.dat_qos_supported & DAT_QOS_PREMIUM) skip("the provider offers premium QoS");
  create(with(&DAT_EP_ATTR::qos, DAT_QOS_PREMIUM)).gives(DAT_MODEL_NOT_SUPPORTED);
}

REQUIRED(Endpoint, IdleFlagsFollowWhatIsOutstanding) {
  const auto idle = [](const Ep& ep) {
    DAT_EP_STATE state{};
    DAT_BOOLEAN receives{};
    DAT_BOOLEAN requests{};
    dat::ep_get_status(ep, &state, &receives, &requests);
    return std::pair<int, int>(receives, requests);
  };
  connect();
  EXPECT_EQ(idle(client), std::pair(1, 1));
  client.recv(1);
  EXPECT_EQ(idle(client), std::pair(0, 1));
  if (!beyond_dat()) return;  // DAT lets a send that finds no receive break the connection
  StuckSends send(client, server, 1);
  EXPECT_EQ(idle(client), std::pair(0, 0));
  send.let_the_first_finish();
  client.requests.completes(0);
  EXPECT_EQ(idle(client), std::pair(0, 1));
}

OUR_CHOICE(Endpoint, WorksWithoutDtoEvds) {
  client = Ep(ia, {.receives = nullptr, .requests = nullptr});
  connect();
  server.recv(1);
  client.send(2);
  server.receives.completes(1);
}

OUR_CHOICE(Endpoint, CannotConnectOrPostWithoutAPz) {
  const Ep bare(ia, {.pz = nullptr});
  bare.connect(listener).gives(DAT_INVALID_STATE);
  bare.recv(1).gives(DAT_INVALID_STATE);
}

OUR_CHOICE(Endpoint, WithoutAPzOrAConnectEvdItsRefusalsSayUnconfigured) {
  Ep(ia, {.pz = nullptr}).send(1).gives(bad_state(DAT_INVALID_STATE_EP_UNCONFIGURED));
  const Ep bare(server_ia, {.connection = nullptr});
  bare.send(1).gives(bad_state(DAT_INVALID_STATE_EP_UNCONFIGURED));
  const Listener reserved(server_ia, bare);
  bare.send(1).gives(bad_state(DAT_INVALID_STATE_EP_UNCONFRESERVED));
  client.connect(reserved);
  reserved.next_request();
  bare.send(1).gives(bad_state(DAT_INVALID_STATE_EP_UNCONFPASSIVE));

  const Listener providing(server_ia, DAT_PSP_PROVIDER_FLAG);
  Ep(ia).connect(providing);
  dat::ep_free(query_request(providing.next_request()).local_ep_handle)
      .gives(bad_state(DAT_INVALID_STATE_EP_UNCONFTENTATIVE));
}

OUR_CHOICE(Endpoint, CannotConnectWithoutAConnectEvd) {
  Ep(ia, {.connection = nullptr})
      .connect(listener)
      .gives(bad_state(DAT_INVALID_STATE_EP_EVD_CONNECT));
}

struct Modify : Unconnected {
  Result modify(DAT_EP_PARAM_MASK mask, Where where = {}) const {
    return dat::ep_modify(server, mask, &param, where);
  }

  DAT_EP_PARAM param = server.query();
};

REQUIRED(Modify, ChangesOnlyTheFieldsInTheMask) {
  param.ep_attr.max_recv_dtos = 40;
  param.ep_attr.max_rdma_read_in = 1;
  modify(DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS);
  EXPECT_GE(server.query().ep_attr.max_recv_dtos, 40);
  EXPECT_EQ(server.query().ep_attr.max_rdma_read_in, 4);
  for (int n = 0; n < 40; ++n) server.recv(n);
}

REQUIRED(Modify, TakesEveryAttributeAtOnce) {
  DAT_EP_ATTR& wanted = param.ep_attr;
  wanted.max_message_size = wanted.max_rdma_size = 8192;
  wanted.max_request_dtos = wanted.max_recv_dtos = 30;
  wanted.max_request_iov = wanted.max_recv_iov = wanted.max_rdma_write_iov = 6;
  wanted.max_rdma_read_iov = on_iwarp() ? 1 : 6;
  wanted.max_rdma_read_in = wanted.max_rdma_read_out = 8;
  modify(DAT_EP_FIELD_EP_ATTR_ALL);
  const DAT_EP_ATTR got = server.query().ep_attr;
  EXPECT_EQ(got.max_rdma_size, 8192);
  EXPECT_GE(got.max_request_dtos, 30);
  EXPECT_GE(got.max_recv_iov, 6);
  EXPECT_EQ(got.max_rdma_read_out, 8);
}

REQUIRED(Modify, RefusesTheFieldsThatNeverChange) {
  for (const DAT_EP_PARAM_MASK mask :
       {DAT_EP_FIELD_IA_HANDLE, DAT_EP_FIELD_EP_STATE, DAT_EP_FIELD_LOCAL_IA_ADDRESS_PTR,
        DAT_EP_FIELD_LOCAL_PORT_QUAL, DAT_EP_FIELD_REMOTE_IA_ADDRESS_PTR,
        DAT_EP_FIELD_REMOTE_PORT_QUAL, DAT_EP_FIELD_SRQ_HANDLE}) {
    modify(mask).gives(bad_argument(2));
  }
  if (beyond_dat()) modify(kUndefined).gives(bad_argument(2));
}

OUR_CHOICE(Modify, ABadValueChangesNothing) {
  dat::ep_modify(server, DAT_EP_FIELD_PZ_HANDLE, nullptr).gives(bad_argument(3));
  param.recv_evd_handle = server_ia.new_evd(DAT_EVD_DTO_FLAG);
  param.ep_attr.max_recv_dtos = -1;
  modify(DAT_EP_FIELD_RECV_EVD_HANDLE | DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS).gives(bad_argument(3));
  EXPECT_EQ(server.query().recv_evd_handle, server.receives.handle);
  dat::evd_free(param.recv_evd_handle);
}

OUR_CHOICE(Modify, NewEvdsGetTheEventsOfReceivesAlreadyPosted) {
  server.recv(1);
  const Ep old = server;
  param.recv_evd_handle = server.receives = server_ia.new_evd(DAT_EVD_DTO_FLAG);
  param.request_evd_handle = server.requests = server_ia.new_evd(DAT_EVD_DTO_FLAG);
  param.connect_evd_handle = server.connection = server_ia.new_evd(DAT_EVD_CONNECTION_FLAG);
  modify(DAT_EP_FIELD_RECV_EVD_HANDLE | DAT_EP_FIELD_REQUEST_EVD_HANDLE |
         DAT_EP_FIELD_CONNECT_EVD_HANDLE);
  for (const Evd evd : {old.receives, old.requests, old.connection}) dat::evd_free(evd);
  connect();
  client.send(2);
  server.receives.completes(1);
  server.write(3, client.memory.remote());
  server.requests.completes(3);
}

OPTIONAL(Modify, ReceiveFlagsChangeOnlyBeforeAReceiveIsPosted) {
  ia.needs_notification_flags();
  param.ep_attr.recv_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG;
  modify(DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS);
  server.recv(1);
  param.ep_attr.recv_completion_flags = DAT_COMPLETION_SOLICITED_WAIT_FLAG;
  modify(DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS).gives(DAT_INVALID_STATE);
}

OUR_CHOICE(Modify, AModeThatItsEvdsOtherStreamsForbidBlamesThatEvd) {
  const Ep neighbour(server_ia, {.receives = server.receives, .requests = server.requests});
  param.ep_attr.recv_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG;
  param.ep_attr.request_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG;
  constexpr DAT_EP_PARAM_MASK kReceiveMode = DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS;
  constexpr DAT_EP_PARAM_MASK kRequestMode = DAT_EP_FIELD_EP_ATTR_REQUEST_COMPLETION_FLAGS;
  modify(kReceiveMode).gives(bad_state(DAT_INVALID_STATE_EP_EVD_RECV));
  modify(kRequestMode).gives(bad_state(DAT_INVALID_STATE_EP_EVD_REQUEST));
  dat::ep_free(neighbour);
  modify(kReceiveMode | kRequestMode);

  param.recv_evd_handle = Ep(server_ia).receives;
  modify(DAT_EP_FIELD_RECV_EVD_HANDLE).gives(bad_state(DAT_INVALID_STATE_EVD_CONFIG_THRESHOLD));
  EXPECT_EQ(server.query().recv_evd_handle, server.receives.handle);
}

REQUIRED(Modify, ANewPzDecidesWhichMemoryMayBeUsed) {
  param.pz_handle = server_ia.new_pz();
  modify(DAT_EP_FIELD_PZ_HANDLE);
  if (beyond_dat()) server.recv(1).gives(DAT_PROTECTION_VIOLATION);
  server.memory = server_ia.new_memory(4096, DAT_MEM_PRIV_ALL_FLAG, param.pz_handle);
  connect();
  exchange();
}

OUR_CHOICE(Modify, AReceiveFromTheOldPzFailsAsAProtectionError) {
  server.recv(1);
  param.pz_handle = server_ia.new_pz();
  modify(DAT_EP_FIELD_PZ_HANDLE);
  connect();
  client.send(2);
  server.receives.completes(1, DAT_DTO_ERR_LOCAL_PROTECTION);
}

}  // namespace
}  // namespace conformance
