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

// DAT has completion statuses for most of these mistakes too, so another provider may take the post
// and fail it later. That breaks the connection, and so the result says whether it still stands.
bool is_refused(Result&& result, Error refusal, const Pair& pair, bool receive, Where where = {}) {
  if (beyond_dat() || result.type() != DAT_SUCCESS) {
    result.gives(refusal);
    return true;
  }
  receive ? pair.server.send(2) : pair.server.recv(2);
  const DAT_EVENT event = (receive ? pair.client.receives : pair.client.requests).next(where);
  if (event.event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS)
    fail("the post was taken, and the transfer succeeded", where);
  return false;
}

bool refuses(const Pair& pair, const PostRow& row, const Segments& segments, Error refusal,
             Where where = {}) {
  const bool receive = row.name == std::string_view("Recv");
  return is_refused(row.post(pair, segments, kNoFlags), refusal, pair, receive, where);
}

// Each of these runs for each row, on a connected pair, and says whether that is still connected.
const struct {
  Tag tag;
  const char* name;
  bool (*run)(Pair&, const PostRow&);
} kPostChecks[] = {
    {kRequired, "RefusesASegmentOutsideItsLmr",
     [](Pair& pair, const PostRow& row) {
       const Memory& memory = pair.client.memory;
       Segments before{memory.local(), memory.local(-1)};
       if (on_iwarp() && row.name == std::string_view("Read")) before.erase(before.begin());
       return refuses(pair, row, {memory.local(memory.size - 63)}, bad_argument(3)) &&
              refuses(pair, row, before, bad_argument(3));
     }},
    {kRequired, "RefusesMemoryOfAnotherPz",
     [](Pair& pair, const PostRow& row) {
       const Memory memory = pair.ia.new_memory(64, DAT_MEM_PRIV_ALL_FLAG, pair.ia.new_pz());
       return refuses(pair, row, {memory.local()}, {DAT_PROTECTION_VIOLATION, row.protection});
     }},
    {kRequired, "RefusesMemoryWithoutTheRight",
     [](Pair& pair, const PostRow& row) {
       const Memory memory = pair.ia.new_memory(64, row.too_little);
       return refuses(pair, row, {memory.local()}, {DAT_PRIVILEGES_VIOLATION, row.privileges});
     }},
    {kRequired, "RefusesAFreedLmr",
     [](Pair& pair, const PostRow& row) {
       const Memory memory = pair.ia.new_memory();
       dat::lmr_free(memory.handle);
       return refuses(pair, row, {memory.local()}, DAT_PRIVILEGES_VIOLATION);
     }},
    {kOurChoice, "RefusesTooManySegments",
     [](Pair& pair, const PostRow& row) {
       const Segments many(pair.ia.attr.max_iov_segments_per_dto + 1,
                           pair.client.memory.local(0, 8));
       return refuses(pair, row, many, bad_argument(2));
     }},
    {kRequired, "RefusesFlagsThatAreUnknownOrNotConfigured",
     [](Pair& pair, const PostRow& row) {
       const Segments one{pair.client.memory.local()};
       if (beyond_dat()) row.post(pair, one, kUndefined).gives(bad_argument(row.flags_argument));
       row.post(pair, one, DAT_COMPLETION_UNSIGNALLED_FLAG).gives(bad_argument(row.flags_argument));
       return true;
     }},
};

const bool kPostTests = [] {
  for (const PostRow& row : kPostRows) {
    for (const auto& check : kPostChecks) {
      add_test(check.tag, "Post", std::string(row.name) + check.name, [&] {
        Pair pair;
        pair.connect();
        if (check.run(pair, row)) pair.exchange();  // the refusal has left no trace
      });
    }
  }
  return true;
}();

using PostLimits = Connected;

OUR_CHOICE(PostLimits, ListsAndRemoteBuffersMustBeThere) {
  DAT_LMR_TRIPLET one = client.memory.local();
  dat::ep_post_send(client, -1, &one, {}, kNoFlags).gives(bad_argument(2));
  dat::ep_post_send(client, 1, nullptr, {}, kNoFlags).gives(bad_argument(3));
  dat::ep_post_recv(client, 1, nullptr, {}, kNoFlags).gives(bad_argument(3));
  dat::ep_post_rdma_read(client, 1, &one, {}, nullptr, kNoFlags).gives(bad_argument(5));
  dat::ep_post_rdma_write(client, 1, &one, {}, nullptr, kNoFlags).gives(bad_argument(5));
}

REQUIRED(PostLimits, TheDestinationOfAnRdmaMustBeLongEnough) {
  if (is_refused(client.read(1, server.memory.remote(0, 65)), DAT_LENGTH_ERROR, *this, false))
    is_refused(client.write(2, server.memory.remote(0, 63)), DAT_LENGTH_ERROR, *this, false);
}

OUR_CHOICE(PostLimits, AMessageMustFitTheEndpointsMaximum) {
  const Ep active(ia, {with(&DAT_EP_ATTR::max_message_size, 64U)});
  connect(active, Ep(server_ia));
  active.send(1, {active.memory.local(0, 65)}).gives(DAT_LENGTH_ERROR);
  active.send(2);
}

OUR_CHOICE(PostLimits, AFullReceiveQueueRefusesUntilOneCompletes) {
  const DAT_COUNT depth = server.query().ep_attr.max_recv_dtos;
  for (int n = 0; n < depth; ++n) server.recv(n);
  server.recv(depth).gives(DAT_INSUFFICIENT_RESOURCES);
  client.send(0);
  server.receives.completes(0);
  server.recv(depth);
}

OUR_CHOICE(PostLimits, AFullRequestQueueRefusesUntilOneCompletes) {
  const DAT_COUNT depth = client.query().ep_attr.max_request_dtos;
  StuckSends sends(client, server);
  client.send(depth).gives(DAT_INSUFFICIENT_RESOURCES);
  client.read(depth, server.memory.remote()).gives(DAT_INSUFFICIENT_RESOURCES);
  client.write(depth, server.memory.remote()).gives(DAT_INSUFFICIENT_RESOURCES);
  sends.let_the_first_finish();
  client.requests.completes(0);
  client.write(depth, server.memory.remote());
}

OUR_CHOICE(PostLimits, AReadNeedsAnEndpointThatMayIssueReads) {
  const Ep active(ia, {with(&DAT_EP_ATTR::max_rdma_read_out, 0)});
  connect(active, Ep(server_ia));
  active.read(1, server.memory.remote()).gives(out_of(DAT_RESOURCE_CREDITS));
}

OUR_CHOICE(PostLimits, PostingAllocatesNothing) {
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
