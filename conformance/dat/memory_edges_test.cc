// Memory that is hard to pin, bind or free.
#include <sys/mman.h>

#include "harness/suite.h"

namespace conformance {
namespace {

using Edge = Unconnected;
using ConnectedEdge = Connected;

OUR_CHOICE(Edge, MemoryThatCannotBePinnedIsABadRegion) {
  const Fault fault("fail call=ibv_reg_mr errno=EFAULT");
  Memory memory;
  create_lmr(ia, DAT_MEM_TYPE_VIRTUAL, {client.memory.data}, 64, ia.pz, DAT_MEM_PRIV_ALL_FLAG,
             memory)
      .gives(bad_argument(3));
}

OUR_CHOICE(ConnectedEdge, MemoryThatTheDeviceWillNotFreeStaysUsable) {
  const Fault fault("fail call=ibv_dereg_mr errno=EIO nth=1");
  dat::lmr_free(client.memory.handle).gives(DAT_INTERNAL_ERROR);
  exchange();
}

OUR_CHOICE(ConnectedEdge, ReadOnlyPagesCanBeRegisteredForReading) {
  void* page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Memory memory{static_cast<uint8_t*>(page), 4096};
  const auto create = [&](DAT_MEM_PRIV_FLAGS privileges) {
    return create_lmr(server_ia, DAT_MEM_TYPE_VIRTUAL, {page}, memory.size, server_ia.pz,
                      privileges, memory);
  };
  create(DAT_MEM_PRIV_ALL_FLAG).gives(bad_argument(3));
  create(DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_REMOTE_READ_FLAG);
  client.read(1, memory.remote());
  client.requests.completes(1);
  EXPECT_EQ(client.memory.bytes(), std::string(64, '\0'));
}

// The kernel pins for writing whatever a window may be bound to.
OUR_CHOICE(ConnectedEdge, MemoryThatCanBePinnedOnlyWithoutWindowsTakesNoRmr) {
  const Fault fault("fail call=ibv_reg_mr errno=EFAULT nth=1");
  client.memory = ia.new_memory(64, DAT_MEM_PRIV_LOCAL_READ_FLAG);
  exchange();
  DAT_RMR_CONTEXT context = 0;
  client
      .post_bind(ia.new_rmr(), client.memory, client.memory.local(), DAT_MEM_PRIV_REMOTE_READ_FLAG,
                 &context)
      .gives({DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_READ});
}

OPTIONAL(ConnectedEdge, UnbindingWhatIsNotBoundStillCompletes) {
  ia.needs_rmrs();
  DAT_RMR_HANDLE rmr = ia.new_rmr();
  client.bind(rmr, 0, 0);
  exchange();
}

OUR_CHOICE(ConnectedEdge, RemoteReadThroughAnRmrNeedsAReadableLmr) {
  const Memory opaque = ia.new_memory(64, DAT_MEM_PRIV_NONE_FLAG);
  DAT_RMR_CONTEXT context = 0;
  client.post_bind(ia.new_rmr(), opaque, opaque.local(), DAT_MEM_PRIV_REMOTE_READ_FLAG, &context)
      .gives({DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_READ});
}

}  // namespace
}  // namespace conformance
