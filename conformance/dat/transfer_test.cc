// Send, receive, RDMA read and RDMA write: their data, their order and their failures.
#include "harness/suite.h"

namespace conformance {
namespace {

using Transfer = Connected;

REQUIRED(Transfer, BothCompletionsOfASendDescribeIt) {
  server.recv(0xFEDCBA9876543210, {server.memory.local(0, 4096)});
  const std::string beyond(server.memory.bytes(100));
  client.send(2, {client.memory.local(0, 100)});
  const auto sent = client.requests.completes(2);
  const auto received = server.receives.completes(0xFEDCBA9876543210);
  EXPECT_EQ(sent.ep_handle, client.handle);
  EXPECT_EQ(received.ep_handle, server.handle);
  EXPECT_EQ(sent.transfered_length, 100);
  EXPECT_EQ(received.transfered_length, 100);
  EXPECT_EQ(server.memory.bytes(0, 100), client.memory.bytes(0, 100));
  EXPECT_EQ(server.memory.bytes(100), beyond);
}

REQUIRED(Transfer, ThePassiveSideMaySendFirst) {
  std::swap(client, server);
  exchange();
}

REQUIRED(Transfer, MessagesKeepTheirOrderAsTheQueuesWrap) {
  for (int first = 0; first < 48; first += 16) {
    for (int n = first; n < first + 16; ++n) server.recv(n, {server.memory.local(n * 64)});
    for (int n = first; n < first + 16; ++n) client.send(n, {client.memory.local(n * 64)});
    for (int n = first; n < first + 16; ++n) client.requests.completes(n);
    for (int n = first; n < first + 16; ++n) server.receives.completes(n);
  }
  EXPECT_TRUE(server.memory.bytes(0, 48 * 64) == client.memory.bytes(0, 48 * 64));
}

REQUIRED(Transfer, SegmentsAreGatheredAndFilledInOrder) {
  const Memory& from = client.memory;
  const Memory& into = server.memory;
  server.recv(1, {into.local(500, 10), into.local(0, 50)});
  client.send(2, {from.local(900, 5), from.local(300, 20), from.local(0, 15)});
  EXPECT_EQ(server.receives.completes(1).transfered_length, 40);
  EXPECT_EQ(std::string(into.bytes(500, 10)).append(into.bytes(0, 30)),
            std::string(from.bytes(900, 5)).append(from.bytes(300, 20)).append(from.bytes(0, 15)));
}

REQUIRED(Transfer, AMessageMayHaveNoSegments) {
  server.recv(1, Segments{});
  client.send(2, Segments{});
  EXPECT_EQ(server.receives.completes(1).transfered_length, 0);
  client.requests.completes(2);
}

REQUIRED(Transfer, AnEmptySegmentMayHoldGarbage) {
  const DAT_LMR_TRIPLET garbage = Memory{.lmr_context = 0xBAD}.local(1, 0);
  server.recv(1, {garbage, server.memory.local()});
  client.send(2, {client.memory.local(), garbage});
  EXPECT_EQ(server.receives.completes(1).transfered_length, 64);
}

REQUIRED(Transfer, LargeUnalignedTransfersArriveWhole) {
  constexpr size_t kSize = 200'003;
  const Memory mine = ia.new_memory(2 * kSize + 1);
  const Memory theirs = server_ia.new_memory(2 * kSize);
  server.recv(1, {theirs.local(0, kSize)});
  client.send(2, {mine.local(1, kSize)});
  client.write(3, theirs.remote(kSize, kSize), {mine.local(1, kSize)});
  client.read(4, theirs.remote(kSize, kSize), {mine.local(1 + kSize, kSize)});
  for (int n = 2; n <= 4; ++n) EXPECT_EQ(client.requests.completes(n).transfered_length, kSize);
  server.receives.completes(1);
  EXPECT_TRUE(theirs.bytes(0, kSize) == mine.bytes(1, kSize));
  EXPECT_TRUE(mine.bytes(1 + kSize, kSize) == mine.bytes(1, kSize));
}

REQUIRED(Transfer, AWriteNeedsNoReceiveAndTellsThePeerNothing) {
  server.recv(1);
  client.write(2, server.memory.remote(100, 1000),
               {client.memory.local(0, 30), client.memory.local(30, 34)});
  EXPECT_EQ(client.requests.completes(2).transfered_length, 64);
  server.receives.stays_empty();
  EXPECT_EQ(server.memory.bytes(100), client.memory.bytes());
}

REQUIRED(Transfer, AReadFillsOnlyAsMuchAsTheRemoteBufferHolds) {
  const std::string beyond(client.memory.bytes(64));
  const Segments two{client.memory.local(0, 30), client.memory.local(30, 500)};
  client.read(1, server.memory.remote(100, 64),
              on_iwarp() ? Segments{client.memory.local(0, 530)} : two);
  EXPECT_EQ(client.requests.completes(1).transfered_length, 64);
  EXPECT_EQ(client.memory.bytes(), server.memory.bytes(100));
  EXPECT_EQ(client.memory.bytes(64), beyond);
}

OUR_CHOICE(Transfer, AReadNeedsRemoteWriteWhereTheProviderSaysSo) {
  const Memory sink = ia.new_memory(64, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
  EXPECT_EQ(ia.provider.rdma_write_for_rdma_read_req, on_iwarp() ? DAT_TRUE : DAT_FALSE);
  if (!on_iwarp()) {
    client.read(1, server.memory.remote(), {sink.local()});
    client.requests.completes(1);
  } else {
    client.read(1, server.memory.remote(), {sink.local()})
        .gives({DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_READ});
  }
}

OUR_CHOICE(Transfer, ASendWaitsForALateReceiveExceptOnIwarp) {
  client.send(1);
  if (on_iwarp()) {
    for (const Ep& each : {client, server}) each.hears(kBroken);
    return;
  }
  client.requests.stays_empty();
  server.recv(2);
  client.requests.completes(1);
  server.receives.completes(2);
}

REQUIRED(Transfer, EndpointsMayShareAnEvd) {
  const Ep second_client(ia);
  const Ep second_server(server_ia, {.receives = server.receives});
  connect(second_client, second_server);
  exchange();
  second_server.recv(1);
  second_client.send(2);
  EXPECT_EQ(server.receives.completes(1).ep_handle, second_server.handle);
}

#if SUITE_DAT == 2
REQUIRED(Transfer, CompletionsNameTheirOperation) {
  server.recv(1);
  client.send(2);
  client.write(3, server.memory.remote(64));
  client.read(4, server.memory.remote(64), {client.memory.local(64)});
  EXPECT_EQ(server.receives.completes(1).operation, DAT_DTO_RECEIVE);
  EXPECT_EQ(client.requests.completes(2).operation, DAT_DTO_SEND);
  EXPECT_EQ(client.requests.completes(3).operation, DAT_DTO_RDMA_WRITE);
  EXPECT_EQ(client.requests.completes(4).operation, DAT_DTO_RDMA_READ);
}
#endif

using Breakage = Connected;

REQUIRED(Breakage, AnOversizedMessageBreaksBothSides) {
  server.recv(1, {server.memory.local(0, 8)});
  client.send(2);
  // Soft-RoCE blames the queue pair where an adapter blames the length.
  const auto status = server.receives.next().event_data.dto_completion_event_data.status;
  EXPECT_TRUE(status == DAT_DTO_ERR_LOCAL_LENGTH || status == DAT_DTO_ERR_LOCAL_EP) << status;
  if (!beyond_dat()) return;
  client.requests.completes(2, on_iwarp() ? DAT_DTO_SUCCESS : DAT_DTO_ERR_REMOTE_RESPONDER);
  client.hears(kBroken);
  server.hears(kBroken);
}

REQUIRED(Breakage, ABadRemoteKeyFailsTheRequestAndFlushesTheRest) {
  client.recv(1);
  client.write(2, server.memory.through(server.memory.rmr_context ^ 0xFF));
  client.write(3, server.memory.remote());
  client.is_refused(2);
  client.requests.completes(3, kFlushed);
  client.receives.completes(1, kFlushed);
}

OUR_CHOICE(Breakage, IsReportedOnceWithoutTheConsumerReaping) {
  client.read(1, server.memory.remote(4090, 64));
  client.hears(kBroken);
  client.connection.stays_empty();
  client.is_refused(1);
}

OUR_CHOICE(Breakage, ReachesAnIdlePeerOnce) {
  client.read(1, server.memory.remote(4090, 64));
  // Soft-RoCE raises no event at the target, which then learns only of the disconnect.
  const DAT_EVENT_NUMBER heard = server.connection.next().event_number;
  EXPECT_TRUE(heard == kBroken || heard == kDisconnected) << heard;
  EXPECT_EQ(server.state(), DAT_EP_STATE_DISCONNECTED);
  server.connection.stays_empty();
}

OUR_CHOICE(Breakage, BrokenEndpointsCanBeResetAndUsedAgain) {
  client.read(1, server.memory.remote(4090, 64));
  client.is_refused(1);
  for (const Ep& each : {client, server}) {
    each.connection.next();
    dat::ep_reset(each);
  }
  connect();
  exchange();
}

using RnrRetries = NoIa;

OUR_CHOICE(RnrRetries, RunOutWhenTheEnvironmentLimitsThem) {
  setenv("DAPL_RNR_RETRY", "1", 1);
  setenv("DAPL_RNR_TIMER", "1", 1);
  const Pair pair;
  pair.connect();
  pair.client.send(1);
  pair.client.requests.completes(1, on_iwarp() ? DAT_DTO_SUCCESS : DAT_DTO_ERR_RECEIVER_NOT_READY);
  pair.client.hears(kBroken);
}

}  // namespace
}  // namespace conformance
