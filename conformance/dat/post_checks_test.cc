// What a post is refused for, before anything reaches the wire.
#include "harness/suite.h"

namespace conformance {
namespace {

struct PostRow {
  const char* name;
  Result (*post)(const Pair& pair, const Segments& segments, DAT_COMPLETION_FLAGS flags);
  DAT_RETURN_SUBTYPE privileges;
  DAT_RETURN_SUBTYPE protection;
  DAT_MEM_PRIV_FLAGS too_little;
  int flags_argument;
};

const PostRow kPostRows[] = {
    {"Send",
     [](const Pair& pair, const Segments& segments, DAT_COMPLETION_FLAGS flags) {
       return pair.client.send(1, segments, flags);
     },
     DAT_PRIVILEGES_READ, DAT_PROTECTION_READ, DAT_MEM_PRIV_NONE_FLAG, 5},
    {"Recv",
     [](const Pair& pair, const Segments& segments, DAT_COMPLETION_FLAGS flags) {
       return pair.client.recv(1, segments, flags);
     },
     DAT_PRIVILEGES_WRITE, DAT_PROTECTION_WRITE, DAT_MEM_PRIV_LOCAL_READ_FLAG, 5},
    {"Read",
     [](const Pair& pair, const Segments& segments, DAT_COMPLETION_FLAGS flags) {
       return pair.client.read(1, pair.server.memory.remote(), segments, flags);
     },
     DAT_PRIVILEGES_RDMA_READ, DAT_PROTECTION_RDMA_READ, DAT_MEM_PRIV_LOCAL_READ_FLAG, 6},
    {"Write",
     [](const Pair& pair, const Segments& segments, DAT_COMPLETION_FLAGS flags) {
       return pair.client.write(1, pair.server.memory.remote(0, 4096), segments, flags);
     },
     DAT_PRIVILEGES_RDMA_WRITE, DAT_PROTECTION_RDMA_WRITE, DAT_MEM_PRIV_NONE_FLAG, 6},
};

// Each of these runs for each row, on a connected pair.
const std::pair<const char*, void (*)(Pair&, const PostRow&)> kPostChecks[] = {
    {"RefusesASegmentOutsideItsLmr",
     [](Pair& pair, const PostRow& row) {
       const Memory& memory = pair.client.memory;
       row.post(pair, {memory.local(memory.size - 63)}, kNoFlags).gives(bad_argument(3));
       row.post(pair, {memory.local(), memory.local(-1)}, kNoFlags).gives(bad_argument(3));
     }},
    {"RefusesMemoryOfAnotherPz",
     [](Pair& pair, const PostRow& row) {
       const Memory memory = pair.ia.new_memory(64, DAT_MEM_PRIV_ALL_FLAG, pair.ia.new_pz());
       row.post(pair, {memory.local()}, kNoFlags).gives({DAT_PROTECTION_VIOLATION, row.protection});
     }},
    {"RefusesMemoryWithoutTheRight",
     [](Pair& pair, const PostRow& row) {
       const Memory memory = pair.ia.new_memory(64, row.too_little);
       row.post(pair, {memory.local()}, kNoFlags).gives({DAT_PRIVILEGES_VIOLATION, row.privileges});
     }},
    {"RefusesAFreedLmr",
     [](Pair& pair, const PostRow& row) {
       const Memory memory = pair.ia.new_memory();
       dat::lmr_free(memory.handle);
       row.post(pair, {memory.local()}, kNoFlags).gives(DAT_PRIVILEGES_VIOLATION);
     }},
    {"RefusesTooManySegments",
     [](Pair& pair, const PostRow& row) {
       const Segments many(pair.ia.attr.max_iov_segments_per_dto + 1,
                           pair.client.memory.local(0, 8));
       row.post(pair, many, kNoFlags).gives(bad_argument(2));
     }},
    {"RefusesFlagsThatAreUnknownOrNotConfigured",
     [](Pair& pair, const PostRow& row) {
       const Segments one{pair.client.memory.local()};
       row.post(pair, one, kUndefined).gives(bad_argument(row.flags_argument));
       row.post(pair, one, DAT_COMPLETION_UNSIGNALLED_FLAG).gives(bad_argument(row.flags_argument));
     }},
};

const bool kPostTests = [] {
  for (const PostRow& row : kPostRows) {
    for (const auto& check : kPostChecks) {
      add_test("Post", std::string(row.name) + check.first, [&] {
        Pair pair;
        pair.connect();
        check.second(pair, row);
        pair.exchange();  // the refusal has left no trace
      });
    }
  }
  return true;
}();

using PostLimits = Connected;

TEST_F(PostLimits, ListsAndRemoteBuffersMustBeThere) {
  DAT_LMR_TRIPLET one = client.memory.local();
  dat::ep_post_send(client, -1, &one, {}, kNoFlags).gives(bad_argument(2));
  dat::ep_post_send(client, 1, nullptr, {}, kNoFlags).gives(bad_argument(3));
  dat::ep_post_recv(client, 1, nullptr, {}, kNoFlags).gives(bad_argument(3));
  dat::ep_post_rdma_read(client, 1, &one, {}, nullptr, kNoFlags).gives(bad_argument(5));
  dat::ep_post_rdma_write(client, 1, &one, {}, nullptr, kNoFlags).gives(bad_argument(5));
}

TEST_F(PostLimits, TheDestinationOfAnRdmaMustBeLongEnough) {
  client.read(1, server.memory.remote(0, 65)).gives(DAT_LENGTH_ERROR);
  client.write(2, server.memory.remote(0, 63)).gives(DAT_LENGTH_ERROR);
}

TEST_F(PostLimits, AMessageMustFitTheEndpointsMaximum) {
  const Ep active(ia, {with(&DAT_EP_ATTR::max_message_size, 64U)});
  connect(active, Ep(server_ia));
  active.send(1, {active.memory.local(0, 65)}).gives(DAT_LENGTH_ERROR);
  active.send(2);
}

TEST_F(PostLimits, AFullReceiveQueueRefusesUntilOneCompletes) {
  const DAT_COUNT depth = server.query().ep_attr.max_recv_dtos;
  for (int n = 0; n < depth; ++n) server.recv(n);
  server.recv(depth).gives(DAT_INSUFFICIENT_RESOURCES);
  client.send(0);
  server.receives.completes(0);
  server.recv(depth);
}

TEST_F(PostLimits, AFullRequestQueueRefusesUntilOneCompletes) {
  const DAT_COUNT depth = client.query().ep_attr.max_request_dtos;
  for (int n = 0; n < depth; ++n) client.send(n);
  client.send(depth).gives(DAT_INSUFFICIENT_RESOURCES);
  client.read(depth, server.memory.remote()).gives(DAT_INSUFFICIENT_RESOURCES);
  client.write(depth, server.memory.remote()).gives(DAT_INSUFFICIENT_RESOURCES);
  server.recv(0);
  client.requests.completes(0);
  client.send(depth);
}

TEST_F(PostLimits, AReadNeedsAnEndpointThatMayIssueReads) {
  const Ep active(ia, {with(&DAT_EP_ATTR::max_rdma_read_out, 0)});
  connect(active, Ep(server_ia));
  active.read(1, server.memory.remote()).gives(out_of(DAT_RESOURCE_CREDITS));
}

TEST_F(PostLimits, PostingAllocatesNothing) {
  const Srq srq = ia.new_srq();
  Fault no_memory("fail call=malloc", Fault::kMayNotFire);
  server.recv(1);
  client.send(2);
  client.read(3, server.memory.remote(64), {client.memory.local(64)});
  client.write(4, server.memory.remote(128));
  srq.recv(5);
  for (int n = 2; n <= 4; ++n) client.requests.completes(n);
  EXPECT_EQ(no_memory.fired(), 0);
}

}  // namespace
}  // namespace conformance
