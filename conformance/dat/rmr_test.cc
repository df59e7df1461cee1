// Remote memory regions: binding, moving and closing a window onto an LMR.
#include "harness/suite.h"

namespace conformance {
namespace {

struct Rmr : Connected {
  // The client writes 64 bytes through a context of the server's.
  void write_through(DAT_RMR_CONTEXT key, size_t offset,
                     DAT_DTO_COMPLETION_STATUS status = DAT_DTO_SUCCESS, Where where = {}) const {
    client.write(1, server.memory.through(key, offset), where);
    status == DAT_DTO_SUCCESS ? void(client.requests.completes(1, status, where))
                              : client.is_refused(1, where);
    const bool landed = server.memory.bytes(offset) == client.memory.bytes();
    if (landed != (status == DAT_DTO_SUCCESS)) fail("the memory disagrees with the status", where);
  }

  Result bind_to(const Memory& memory, DAT_MEM_PRIV_FLAGS privileges = DAT_MEM_PRIV_ALL_FLAG,
                 DAT_COMPLETION_FLAGS flags = kNoFlags, Where where = {}) {
    return server.post_bind(rmr, memory, memory.local(), privileges, &context, flags, where);
  }

  DAT_RMR_HANDLE rmr = (server_ia.needs_rmrs(), server_ia.new_rmr());
  DAT_RMR_CONTEXT context = 0;
};

constexpr auto kRefused = DAT_DTO_ERR_REMOTE_ACCESS;

OUR_CHOICE(Rmr, CreateNeedsAnOutput) { dat::rmr_create(ia.pz, nullptr).gives(bad_argument(2)); }

OPTIONAL(Rmr, QueryDescribesTheBinding) {
  context = server.bind(rmr, 100, 200, DAT_MEM_PRIV_REMOTE_READ_FLAG);
  DAT_RMR_PARAM param{};
  dat::rmr_query(rmr, DAT_RMR_FIELD_ALL, &param);
  EXPECT_EQ(param.ia_handle, server_ia.handle);
  EXPECT_EQ(param.pz_handle, server_ia.pz);
  EXPECT_EQ(param.lmr_triplet.lmr_context, server.memory.lmr_context);
  EXPECT_EQ(param.lmr_triplet.virtual_address, server.memory.local(100).virtual_address);
  EXPECT_EQ(param.lmr_triplet.segment_length, 200);
  EXPECT_EQ(param.mem_priv, DAT_MEM_PRIV_REMOTE_READ_FLAG);
  EXPECT_EQ(param.rmr_context, context);
}

OPTIONAL(Rmr, OpensItsWholeRange) {
  context = server.bind(rmr, 100, 128);
  write_through(context, 100);
  write_through(context, 164);
}

OPTIONAL(Rmr, OpensNothingBeyondItsRange) {
  const char* const backend = fabric_sim_backend();
  if (backend && backend == std::string_view("rxe")) {
    skip("Soft-RoCE (Linux 6.1) lets a write run past the end of a window");
  }
  write_through(server.bind(rmr, 100, 128), 165, kRefused);
}

OPTIONAL(Rmr, GrantsExactlyItsRights) {
  context = server.bind(rmr, 0, 64, DAT_MEM_PRIV_REMOTE_READ_FLAG);
  client.read(2, server.memory.through(context), {client.memory.local(64)});
  client.requests.completes(2);
  write_through(context, 0, kRefused);
}

OPTIONAL(Rmr, OpensAnLmrThatHasNoRemoteRights) {
  server.memory =
      server_ia.new_memory(64, DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
  write_through(server.bind(rmr), 0);
}

OPTIONAL(Rmr, TheContextMayBeSentRightBehindTheBind) {
  client.recv(2, Segments{});
  bind_to(server.memory);
  server.send(3, Segments{});
  client.receives.completes(2);
  write_through(context, 0);
  server.bind_completes(rmr);
  server.requests.completes(3);
}

OPTIONAL(Rmr, RebindingKillsTheOldContext) {
  const DAT_RMR_CONTEXT old = server.bind(rmr, 0, 128);
  context = server.bind(rmr, 0, 128);
  EXPECT_NE(context, old);
  write_through(context, 0);
  write_through(old, 64, kRefused);
}

OPTIONAL(Rmr, BindingToNothingUnbinds) {
  context = server.bind(rmr);
  server.bind(rmr, 0, 0);
  write_through(context, 0, kRefused);
  dat::lmr_free(server.memory.handle);
}

OPTIONAL(Rmr, FreeingUnbinds) {
  context = server.bind(rmr);
  dat::rmr_free(rmr);
  write_through(context, 0, kRefused);
  client.hears(kBroken);
}

OPTIONAL(Rmr, HoldsTheLmrThatItIsBoundTo) {
  server.bind(rmr);
  dat::lmr_free(server.memory.handle).gives(bad_state(DAT_INVALID_STATE_LMR_IN_USE));
  const Memory second = server_ia.new_memory();
  bind_to(second);
  server.bind_completes(rmr);
  dat::lmr_free(server.memory.handle);
  dat::lmr_free(second.handle).gives(bad_state(DAT_INVALID_STATE_LMR_IN_USE));
  dat::rmr_free(rmr);
  dat::lmr_free(second.handle);
}

OPTIONAL(Rmr, ABindMayBeSuppressedAndFenced) {
  bind_to(server.memory, DAT_MEM_PRIV_ALL_FLAG,
          DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_BARRIER_FENCE_FLAG);
  server.write(2, client.memory.remote(64));
  server.requests.completes(2);
  write_through(context, 0);
}

OUR_CHOICE(Rmr, BindChecksItsArguments) {
  const Memory& memory = server.memory;
  server.post_bind(rmr, memory, memory.local(4090), DAT_MEM_PRIV_ALL_FLAG, &context)
      .gives(bad_argument(kDat2 ? 3 : 2));
  bind_to(memory, kUndefined).gives(bad_argument(kDat2 ? 4 : 3));
  bind_to(memory, DAT_MEM_PRIV_ALL_FLAG, DAT_COMPLETION_UNSIGNALLED_FLAG)
      .gives(bad_argument(kDat2 ? 8 : 6));
  server.post_bind(rmr, memory, memory.local(), DAT_MEM_PRIV_ALL_FLAG, nullptr)
      .gives(bad_argument(kDat2 ? 9 : 7));
  server.handle = server_ia.pz;
  bind_to(memory).gives(bad_handle(DAT_INVALID_HANDLE_EP));
}

OUR_CHOICE(Rmr, RemoteWriteNeedsAnLmrWithLocalWrite) {
  bind_to(server_ia.new_memory(64, DAT_MEM_PRIV_LOCAL_READ_FLAG), DAT_MEM_PRIV_REMOTE_WRITE_FLAG)
      .gives(DAT_PRIVILEGES_VIOLATION);
}

OUR_CHOICE(Rmr, MustShareAPzWithTheLmrAndTheEndpoint) {
  DAT_PZ_HANDLE other = server_ia.new_pz();
  const Memory elsewhere = server_ia.new_memory(64, DAT_MEM_PRIV_ALL_FLAG, other);
  bind_to(elsewhere).gives(DAT_PROTECTION_VIOLATION);
  dat::rmr_create(other, &rmr);
  bind_to(elsewhere).gives(DAT_PROTECTION_VIOLATION);
}

OPTIONAL(Rmr, BindNeedsAnEndpointThatHasConnected) {
  server = Ep(server_ia);
  bind_to(server.memory).gives(bad_state(DAT_INVALID_STATE_EP_UNCONNECTED));
}

OUR_CHOICE(Rmr, BindNeedsRoomInTheRequestQueue) {
  const StuckSends sends(server, client);
  bind_to(server.memory).gives(DAT_INSUFFICIENT_RESOURCES);
}

OPTIONAL(Rmr, ABindAfterADisconnectIsFlushedAndHoldsNothing) {
  server.disconnect();
  server.hears(kDisconnected);
  bind_to(server.memory);
  server.bind_completes(rmr, kFlushed);
  dat::lmr_free(server.memory.handle);
}

OUR_CHOICE(Rmr, ALateFailureOfABindBreaksTheConnection) {
  const Fault fault("fail-completion status=MW_BIND_ERR nth=1");
  bind_to(server.memory);
  server.bind_completes(rmr, DAT_RMR_OPERATION_FAILED);
  server.hears(kBroken);
}

#if SUITE_DAT == 2
OUR_CHOICE(Rmr, ZeroBasedAddressingWorksOnlyIfAdvertised) {
  const DAT_LMR_TRIPLET range = server.memory.local();
  Result result = dat::rmr_bind(rmr, server.memory.handle, &range, DAT_MEM_PRIV_ALL_FLAG,
                                DAT_VA_TYPE_ZB, server, cookie_of(kBindCookie), kNoFlags, &context);
  if (!server_ia.attr.zb_supported) result.gives(DAT_MODEL_NOT_SUPPORTED);
}

struct EpRmr : Rmr {
  EpRmr() { dat::rmr_create_for_ep(server_ia.pz, &rmr); }

  Result send_invalidating(DAT_BOOLEAN invalidate, DAT_LMR_TRIPLET segment,
                           Where where = {}) const {
    return dat::ep_post_send_with_invalidate(client, 1, &segment, cookie_of(3), kNoFlags,
                                             invalidate, context, where);
  }

  Result read_into(DAT_RMR_TRIPLET local, Where where = {}) const {
    const DAT_RMR_TRIPLET remote = client.memory.remote();
    return dat::ep_post_rdma_read_to_rmr(server, &local, cookie_of(4), &remote, kNoFlags, where);
  }
};

OUR_CHOICE(EpRmr, ServesOnlyTheConnectionThatBoundIt) {
  dat::rmr_create_for_ep(ia.pz, nullptr).gives(bad_argument(2));
  context = server.bind(rmr, 0, 128);
  DAT_RMR_PARAM param{};
  dat::rmr_query(rmr, DAT_RMR_FIELD_ALL, &param);
  EXPECT_EQ(param.rmr_scope, DAT_RMR_SCOPE_EP);
  write_through(context, 0);
  client = Ep(ia);
  connect(client, Ep(server_ia));
  write_through(context, 64, kRefused);
}

OPTIONAL(EpRmr, CanBeReboundAndUnbound) {
  server.bind(rmr);
  context = server.bind(rmr, 64, 128);
  write_through(context, 64);
  server.bind(rmr, 0, 0);
  write_through(context, 128, kRefused);
}

OUR_CHOICE(EpRmr, ABindThatIsFlushedLeavesItWithTheEndpointThatBoundIt) {
  context = server.bind(rmr);
  const Ep ended(server_ia);
  connect(Ep(ia), ended);
  ended.disconnect();
  ended.hears(kDisconnected);
  DAT_RMR_CONTEXT unused = 0;
  ended.post_bind(rmr, ended.memory, ended.memory.local(), DAT_MEM_PRIV_ALL_FLAG, &unused);
  ended.bind_completes(rmr, kFlushed);
  dat::ep_free(ended);
  write_through(context, 0);
  dat::ep_free(server);
  dat::lmr_free(server.memory.handle);
}

OUR_CHOICE(EpRmr, ServesAnotherEndpointOnceItsOwnIsFreed) {
  server.bind(rmr);
  dat::ep_free(server);
  client = Ep(ia);
  server = Ep(server_ia);
  connect();
  write_through(server.bind(rmr), 0);
}

OPTIONAL(EpRmr, ASendInvalidatesItAndTheReceiverLearnsWhich) {
  context = server.bind(rmr, 64, 64);
  server.recv(2);
  send_invalidating(DAT_TRUE, client.memory.local());
  const auto received = server.receives.completes(2);
  EXPECT_EQ(received.operation, DAT_DTO_RECEIVE_WITH_INVALIDATE);
  EXPECT_EQ(received.rmr_context, context);
  client.requests.completes(3);
  write_through(context, 64, kRefused);
  dat::lmr_free(server.memory.handle);
}

OPTIONAL(EpRmr, ASendThatDoesNotAskToInvalidateIsAPlainOne) {
  context = server.bind(rmr, 64, 64);
  server.recv(2);
  send_invalidating(DAT_FALSE, client.memory.local());
  EXPECT_EQ(server.receives.completes(2).operation, DAT_DTO_RECEIVE);
  client.requests.completes(3);
  write_through(context, 64);
}

OUR_CHOICE(EpRmr, AnInvalidatingSendIsCheckedLikeAnyOther) {
  send_invalidating(DAT_TRUE, client.memory.local(4090)).gives(bad_argument(3));
  send_invalidating(DAT_TRUE, ia.new_memory(64, DAT_MEM_PRIV_NONE_FLAG).local())
      .gives(DAT_PRIVILEGES_VIOLATION);
  send_invalidating(DAT_TRUE, ia.new_memory(64, DAT_MEM_PRIV_ALL_FLAG, ia.new_pz()).local())
      .gives(DAT_PROTECTION_VIOLATION);
  const StuckSends sends(client, server);
  send_invalidating(DAT_TRUE, client.memory.local()).gives(DAT_INSUFFICIENT_RESOURCES);
  client = Ep(ia);
  send_invalidating(DAT_TRUE, client.memory.local()).gives(DAT_INVALID_STATE);
}

OUR_CHOICE(EpRmr, AReadMayLandInAnRmrOrInAnLmrByItsRemoteContext) {
  for (const DAT_RMR_TRIPLET into :
       {server.memory.through(server.bind(rmr, 64, 64), 64), server.memory.remote()}) {
    read_into(into);
    EXPECT_EQ(server.requests.completes(4).transfered_length, 64);
  }
  EXPECT_EQ(server.memory.bytes(0), client.memory.bytes());
  EXPECT_EQ(server.memory.bytes(64), client.memory.bytes());
}

OUR_CHOICE(EpRmr, AReadIntoAnRmrIsCheckedLikeAnyOther) {
  const Memory& memory = server.memory;
  context = server.bind(rmr);
  read_into(memory.through(context, 1)).gives(bad_argument(2));
  read_into(memory.through(context, 0, 63)).gives(DAT_LENGTH_ERROR);
  read_into(memory.through(context ^ 0xFF)).gives(DAT_PRIVILEGES_VIOLATION);
  read_into(server_ia.new_memory(64, DAT_MEM_PRIV_ALL_FLAG, server_ia.new_pz()).remote())
      .gives(DAT_PROTECTION_VIOLATION);
  const StuckSends sends(server, client);
  read_into(memory.through(context)).gives(DAT_INSUFFICIENT_RESOURCES);
  server = Ep(server_ia);
  read_into(server.memory.remote()).gives(DAT_INVALID_STATE);
}
#endif

}  // namespace
}  // namespace conformance
