// Shared receive queues, and the watermarks on them and on endpoints.
#include "harness/suite.h"

namespace conformance {
namespace {

struct SharedQueue : Unconnected {
  SharedQueue() { server = Ep(server_ia, {.srq = srq}); }

  void stock(int buffers) const {
    for (int n = 0; n < buffers; ++n) srq.recv(n);
  }
  // Sends, and waits until the server has the completions queued.
  void deliver(int messages) {
    for (int n = 0; n < messages; ++n) client.send(n, DAT_COMPLETION_SUPPRESS_FLAG);
    server.receives.fills_to(delivered += messages);
  }
  void low_watermark_is_reported(Where where = {}) const {
    server_ia.reports(DAT_ASYNC_ERROR_EP_BROKEN, srq, DAT_SRQ_LOW_WATERMARK_EVENT, where);
  }
  // Connects, and leaves the server with the SRQ's only buffer, half filled.
  void begin_a_message() {
    constexpr size_t kSize = 16384;
    const Ep second_client(ia);
    connect(second_client, Ep(server_ia));
    connect();
    DAT_LMR_TRIPLET buffer = server_ia.new_memory(kSize).local(0, kSize);
    dat::srq_post_recv(srq, 1, &buffer, cookie_of(1));
    const std::string second =
        on_iwarp() ? "3" : "2";  // There the provider's greeting is the first.
    fault.emplace("drop op=send packet=" + second +
                  ".. conn=" + std::to_string(fabric_sim_connections()));
    client.send(2, {ia.new_memory(kSize).local(0, kSize)});
    fault->fires();
    second_client.write(3, server.memory.remote());  // by its end, the first packet has arrived
    second_client.requests.completes(3);
  }

  Srq srq = server_ia.new_srq();
  int delivered = 0;
  std::optional<Fault> fault;
};

DAT_COUNT buffers_held(const Ep& ep) {
  DAT_COUNT held = -1;
  DAT_COUNT span = -1;
  dat::ep_recv_query(ep, &held, &span);
  EXPECT_GE(span, held);
  dat::ep_recv_query(ep, nullptr, &span);
  dat::ep_recv_query(ep, &held, nullptr);
  return held;
}

OPTIONAL(SharedQueue, QueryGivesBackWhatItWasMadeWith) {
  const DAT_SRQ_PARAM param = srq.query();
  EXPECT_EQ(param.ia_handle, server_ia.handle);
  EXPECT_EQ(param.srq_state, DAT_SRQ_STATE_OPERATIONAL);
  EXPECT_EQ(param.pz_handle, server_ia.pz);
  EXPECT_GE(param.max_recv_dtos, 8);
  EXPECT_GE(param.max_recv_iov, 2);
  EXPECT_EQ(param.low_watermark, DAT_SRQ_LW_DEFAULT);
  EXPECT_EQ(server.query().srq_handle, srq.handle);
}

OUR_CHOICE(SharedQueue, CreateChecksItsArguments) {
  DAT_HANDLE out = nullptr;
  for (DAT_SRQ_ATTR bad :
       {DAT_SRQ_ATTR{0, 1, 0}, {8, -1, 0}, {8, 1, 4}, {ia.attr.max_recv_per_srq + 1, 1, 0}}) {
    dat::srq_create(ia, ia.pz, &bad, &out).gives(bad_argument(3));
  }
  DAT_SRQ_ATTR good{8, 1, 0};
  dat::srq_create(ia, ia.pz, nullptr, &out).gives(bad_argument(3));
  dat::srq_create(ia, client, &good, &out).gives(bad_handle(DAT_INVALID_HANDLE_PZ));
  dat::srq_create(ia, ia.pz, &good, nullptr).gives(bad_argument(4));
}

OUR_CHOICE(SharedQueue, CreatingAnEndpointOnItChecksItsArguments) {
  const auto create = [&](DAT_HANDLE queue, const DAT_EP_ATTR* attributes, DAT_HANDLE* out) {
    return dat::ep_create_with_srq(server_ia, server_ia.pz, server.receives, nullptr, nullptr,
                                   queue, attributes, out);
  };
  DAT_EP_ATTR attributes = usual_attributes();
  DAT_HANDLE out = nullptr;
  create(server, &attributes, &out).gives(bad_handle(DAT_INVALID_HANDLE_SRQ));
  create(srq, nullptr, &out).gives(bad_argument(7));
  create(srq, &attributes, nullptr).gives(bad_argument(8));
  attributes.qos = DAT_QOS_PREMIUM;
  if (!(ia.provider.dat_qos_supported & DAT_QOS_PREMIUM))
    create(srq, &attributes, &out).gives(DAT_MODEL_NOT_SUPPORTED);
}

OUR_CHOICE(SharedQueue, PostChecksItsSegments) {
  const auto post = [&](const Memory& memory) { return Srq{srq, memory}.recv(1); };
  post(server_ia.new_memory(63)).gives(bad_argument(3));
  post(server_ia.new_memory(64, DAT_MEM_PRIV_LOCAL_READ_FLAG)).gives(DAT_PRIVILEGES_VIOLATION);
  post(server_ia.new_memory(64, DAT_MEM_PRIV_ALL_FLAG, server_ia.new_pz()))
      .gives(DAT_PROTECTION_VIOLATION);
  stock(srq.query().max_recv_dtos);
  srq.recv(1).gives(DAT_INSUFFICIENT_RESOURCES);
}

OUR_CHOICE(SharedQueue, ItsEndpointsTakeNoReceivesOfTheirOwn) {
  server.recv(1).gives(bad_state(DAT_INVALID_STATE_SRQ_IN_USE));
}

OUR_CHOICE(SharedQueue, IsHeldByAnEndpoint) {
  stock(2);
  dat::srq_free(srq).gives(bad_state(DAT_INVALID_STATE_SRQ_IN_USE));
  dat::ep_free(server);
  dat::srq_free(srq);
}

OPTIONAL(SharedQueue, ACompletionGoesToTheEndpointThatTookTheBuffer) {
  const Ep second_client(ia);
  const Ep second_server(server_ia, {.srq = srq});
  connect();
  connect(second_client, second_server);
  for (const auto& [from, to] :
       {std::pair(second_client, second_server), std::pair(client, server)}) {
    srq.recv(7);
    from.send(1);
    EXPECT_EQ(to.receives.completes(7).ep_handle, to.handle);
    EXPECT_EQ(srq.memory.bytes(), from.memory.bytes());
  }
}

OPTIONAL(SharedQueue, AnEndpointMayHaveAnotherPzIfThatIsAdvertised) {
  const DAT_EP_ATTR attributes = usual_attributes();
  Result result =
      dat::ep_create_with_srq(server_ia, server_ia.new_pz(), server.receives, server.requests,
                              server.connection, srq, &attributes, &server.handle);
  if (!server_ia.provider.srq_ep_pz_difference_supported)
    return result.gives(DAT_INVALID_PARAMETER);
  connect();
  stock(1);
  client.send(1);
  server.receives.completes(0);
}

OUR_CHOICE(SharedQueue, AnEndpointMayMoveToAnotherPzIfThatIsAdvertised) {
  const DAT_EP_PARAM param{.pz_handle = server_ia.new_pz()};
  Result result = dat::ep_modify(server, DAT_EP_FIELD_PZ_HANDLE, &param);
  if (!server_ia.provider.srq_ep_pz_difference_supported) result.gives(bad_argument(3));
}

OUR_CHOICE(SharedQueue, WhenEmptyItMakesASendWaitExceptOnIwarp) {
  connect();
  client.send(1);
  if (on_iwarp()) return void(server.hears(kBroken));
  client.requests.stays_empty();
  srq.recv(2);
  client.requests.completes(1);
}

// A CQ for the longest SRQ that the device has would take megabytes.
OUR_CHOICE(SharedQueue, ItsEndpointsLockLittleMemory) {
  const Srq own = ia.new_srq();
  const Evd evd = ia.new_evd(DAT_EVD_DTO_FLAG);
  const DAT_EP_ATTR solicited =
      with(&DAT_EP_ATTR::recv_completion_flags, DAT_COMPLETION_SOLICITED_WAIT_FLAG);
  const Fault limit("limit memlock=1536K", Fault::kMayNotFire);
  for (int n = 0; n < 4; ++n) {
    const Ep plain(ia, {.srq = own});
    const Ep waits(ia, {.attributes = solicited, .receives = evd, .srq = own});
  }
}

OPTIONAL(SharedQueue, CountsFallWhenABufferIsTakenAndWhenItIsReaped) {
  const auto counts = [&] {
    return std::pair(srq.query().available_dto_count, srq.query().outstanding_dto_count);
  };
  connect();
  stock(5);
  needs(counts().first != DAT_VALUE_UNKNOWN && counts().second != DAT_VALUE_UNKNOWN, "SRQ counts");
  EXPECT_EQ(counts(), std::pair(5, 5));
  deliver(2);
  EXPECT_EQ(counts(), std::pair(3, 5));
  EXPECT_EQ(buffers_held(server), 2);
  server.receives.next();
  EXPECT_EQ(counts(), std::pair(3, 4));
  EXPECT_EQ(buffers_held(server), 1);
}

OUR_CHOICE(SharedQueue, ADisconnectLeavesTheBuffersAndNamesTheEndpointOnce) {
  connect();
  stock(3);
  server.disconnect();
  server.hears(kDisconnected);
  server_ia.reports(DAT_ASYNC_ERROR_EP_BROKEN, server, DAT_EP_OTHER_ERROR);
  server_ia.async.stays_empty();
  server.receives.stays_empty();
  EXPECT_EQ(srq.query().available_dto_count, 3);
}

OUR_CHOICE(SharedQueue, FreeingAnEndpointInTheMiddleOfAMessageAccountsForItsBuffer) {
  begin_a_message();
  dat::ep_free(server);
  EXPECT_EQ(srq.query().available_dto_count, 0);
}

OUR_CHOICE(SharedQueue, ResettingAnEndpointInTheMiddleOfAMessageGivesItsBufferBack) {
  begin_a_message();
  dat::ep_disconnect(server, DAT_CLOSE_ABRUPT_FLAG);
  dat::ep_reset(server);
  EXPECT_EQ(srq.query().available_dto_count, 0);
  server.receives.completes(1, kFlushed);
  EXPECT_EQ(server.connection.next().event_number, kDisconnected);
}

OPTIONAL(SharedQueue, AResetEndpointKeepsIt) {
  connect();
  server.disconnect();
  for (const Ep& each : {client, server}) {
    each.hears(kDisconnected);
    dat::ep_reset(each);
  }
  connect();
  stock(1);
  deliver(1);
}

OPTIONAL(SharedQueue, GrowingKeepsItsBuffers) {
  connect();
  stock(8);
  dat::srq_resize(srq, 100);
  EXPECT_GE(srq.query().max_recv_dtos, 100);
  stock(92);
  deliver(10);
  if (!beyond_dat()) return;
  EXPECT_EQ(srq.query().available_dto_count, 90);
}

OPTIONAL(SharedQueue, ShrinkingStopsAtWhatIsOutstandingOrAtTheWatermark) {
  stock(4);
  if (beyond_dat()) dat::srq_resize(srq, 0).gives(bad_argument(2));
  dat::srq_resize(srq, 3).gives(DAT_INVALID_STATE);
  dat::srq_set_lw(srq, 6);
  dat::srq_resize(srq, 5).gives(DAT_INVALID_STATE);
  dat::srq_resize(srq, 6);
}

OUR_CHOICE(SharedQueue, TheLowWatermarkFiresOnceWhenTheCountFallsBelowIt) {
  connect();
  stock(5);
  dat::srq_set_lw(srq, 4);
  EXPECT_EQ(srq.query().low_watermark, 4);
  deliver(1);
  server_ia.async.stays_empty();
  deliver(1);
  low_watermark_is_reported();
  deliver(1);
  server_ia.async.stays_empty();
}

OUR_CHOICE(SharedQueue, TheLowWatermarkFiresAtEachSettingAboveTheCount) {
  stock(1);
  for (int setting = 0; setting < 2; ++setting) {
    dat::srq_set_lw(srq, 2);
    low_watermark_is_reported();
  }
}

OPTIONAL(SharedQueue, TheLowWatermarkMustFitTheQueue) {
  dat::srq_set_lw(srq, srq.query().max_recv_dtos + 1).gives(bad_argument(2));
  if (beyond_dat()) dat::srq_set_lw(srq, -1).gives(bad_argument(2));
}

OUR_CHOICE(SharedQueue, TheSoftHighWatermarkMayBeAnAttribute) {
  server = Ep(server_ia, {.attributes = with(&DAT_EP_ATTR::srq_soft_hw, 2), .srq = srq});
  connect();
  stock(8);
  deliver(2);
  server_ia.async.stays_empty();
  deliver(1);
  server_ia.reports(DAT_ASYNC_ERROR_EP_BROKEN, server, DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
  deliver(1);
  server_ia.async.stays_empty();
  EXPECT_EQ(server.state(), DAT_EP_STATE_CONNECTED);
}

OPTIONAL(SharedQueue, ExceedingTheHardHighWatermarkBreaksTheConnection) {
  dat::ep_set_watermark(server, DAT_WATERMARK_INFINITE, 2);
  connect();
  stock(8);
  deliver(2);
  server.connection.stays_empty();
  client.send(3);
  server.hears(kBroken);
}

using OwnQueue = Connected;

OPTIONAL(OwnQueue, BuffersAreHeldFromPostingToCompletion) {
  for (int n = 0; n < 3; ++n) server.recv(n);
  EXPECT_EQ(buffers_held(server), 3);
  client.send(0);
  server.receives.completes(0);
  EXPECT_EQ(buffers_held(server), 2);
}

OUR_CHOICE(OwnQueue, TheSoftHighWatermarkFiresOncePerSetting) {
  dat::ep_set_watermark(server, 1, DAT_WATERMARK_INFINITE);
  server.recv(1);
  server_ia.async.stays_empty();
  server.recv(2);
  server.recv(3);
  server_ia.reports(DAT_ASYNC_ERROR_EP_BROKEN, server, DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
  server_ia.async.stays_empty();
  dat::ep_set_watermark(server, 2, DAT_WATERMARK_INFINITE);
  server_ia.reports(DAT_ASYNC_ERROR_EP_BROKEN, server, DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
}

OPTIONAL(OwnQueue, AHardHighWatermarkThatIsAlreadyExceededBreaksTheConnection) {
  server.recv(1);
  server.recv(2);
  dat::ep_set_watermark(server, DAT_WATERMARK_INFINITE, 1);
  server.hears(kBroken);
  server.receives.completes(1, kFlushed);
}

OUR_CHOICE(OwnQueue, WatermarksAreNotNegative) {
  dat::ep_set_watermark(server, -5, DAT_WATERMARK_INFINITE).gives(bad_argument(2));
  dat::ep_set_watermark(server, DAT_WATERMARK_INFINITE, -5).gives(bad_argument(3));
}

}  // namespace
}  // namespace conformance
