// Local memory regions of all three types.
#include <sys/mman.h>

#include "harness/suite.h"

namespace conformance {
namespace {

struct Lmr : Connected {
  Result create(DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region, DAT_VLEN length,
                DAT_MEM_PRIV_FLAGS privileges = DAT_MEM_PRIV_ALL_FLAG, Where where = {}) {
    return create_lmr(server_ia, type, region, length, server_ia.pz, privileges, made, where);
  }

  void is_writable_by_the_peer(Where where = {}) const {
    client.write(1, made.remote(), where);
    client.requests.completes(1, DAT_DTO_SUCCESS, where);
    if (made.bytes() != client.memory.bytes()) fail("the write went elsewhere", where);
  }

  Memory made{server.memory.data};
};

REQUIRED(Lmr, CreateAndQueryTellWhatWasRegistered) {
  made.data += 3;
  create(DAT_MEM_TYPE_VIRTUAL, {made.data}, 1000);
  const auto address = reinterpret_cast<uintptr_t>(made.data);
  EXPECT_LE(made.registered_address, address);
  EXPECT_GE(made.registered_address + made.registered_size, address + 1000);
  const DAT_LMR_PARAM param = made.query();
  EXPECT_EQ(param.ia_handle, server_ia.handle);
  EXPECT_EQ(param.mem_type, DAT_MEM_TYPE_VIRTUAL);
  EXPECT_EQ(param.region_desc.for_va, made.data);
  EXPECT_EQ(param.length, 1000);
  EXPECT_EQ(param.pz_handle, server_ia.pz);
  EXPECT_EQ(param.mem_priv, DAT_MEM_PRIV_ALL_FLAG);
  EXPECT_EQ(param.lmr_context, made.lmr_context);
  EXPECT_EQ(param.rmr_context, made.rmr_context);
  EXPECT_EQ(param.registered_address, made.registered_address);
  EXPECT_EQ(param.registered_size, made.registered_size);
  is_writable_by_the_peer();
}

OUR_CHOICE(Lmr, CreateChecksItsArguments) {
  create(kUndefined, {made.data}, 64).gives(bad_argument(2));
  create(DAT_MEM_TYPE_VIRTUAL, {nullptr}, 64).gives(bad_argument(3));
  create(DAT_MEM_TYPE_VIRTUAL, {made.data}, 0).gives(bad_argument(4));
  create(DAT_MEM_TYPE_VIRTUAL, {made.data}, 64, kUndefined).gives(bad_argument(6));
  create(DAT_MEM_TYPE_LMR, {server_ia.pz}, 64).gives(bad_handle(DAT_INVALID_HANDLE_LMR));
  create_lmr(server_ia, DAT_MEM_TYPE_VIRTUAL, {made.data}, 64, server, DAT_MEM_PRIV_ALL_FLAG, made)
      .gives(bad_handle(DAT_INVALID_HANDLE_PZ));
  EXPECT_EQ(made.handle, nullptr);
}

REQUIRED(Lmr, WithoutRemoteRightsThereIsNoRemoteContext) {
  create(DAT_MEM_TYPE_VIRTUAL, {made.data}, 64,
         DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
  EXPECT_EQ(made.rmr_context, 0);
}

REQUIRED(Lmr, RemoteReadDoesNotAllowAWrite) {
  create(DAT_MEM_TYPE_VIRTUAL, {made.data}, 64,
         DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_REMOTE_READ_FLAG);
  client.read(1, made.remote());
  client.requests.completes(1);
  client.write(2, made.remote());
  client.is_refused(2);
}

REQUIRED(Lmr, RemoteWriteDoesNotAllowARead) {
  create(DAT_MEM_TYPE_VIRTUAL, {made.data}, 64,
         DAT_MEM_PRIV_LOCAL_WRITE_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
  is_writable_by_the_peer();
  client.read(2, made.remote());
  client.is_refused(2);
}

REQUIRED(Lmr, APeerCannotReachMemoryOfAnotherPz) {
  client.write(1, server_ia.new_memory(64, DAT_MEM_PRIV_ALL_FLAG, server_ia.new_pz()).remote());
  client.is_refused(1);
}

REQUIRED(Lmr, FreeingEndsRemoteAccessAndLeavesTheMemory) {
  const std::string before(server.memory.bytes());
  dat::lmr_free(server.memory.handle);
  client.write(1, server.memory.remote());
  client.is_refused(1);
  client.hears(kBroken);
  EXPECT_EQ(server.memory.bytes(), before);
}

REQUIRED(Lmr, OneMadeFromAnotherHasItsMemoryAndNewRights) {
  const Memory source = server_ia.new_memory(500, DAT_MEM_PRIV_LOCAL_READ_FLAG, server_ia.new_pz());
  made.data = source.data;
  create(DAT_MEM_TYPE_LMR, {.for_lmr_handle = source.handle}, 0);
  EXPECT_EQ(made.registered_address, source.registered_address);
  EXPECT_EQ(made.registered_size, source.registered_size);
  EXPECT_EQ(made.query().mem_type, DAT_MEM_TYPE_LMR);
  EXPECT_EQ(made.query().region_desc.for_lmr_handle, source.handle);
  is_writable_by_the_peer();
}

REQUIRED(Lmr, SharedMemoryKeepsItsWholeCookie) {
  made.data = static_cast<uint8_t*>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  char cookie[DAT_LMR_COOKIE_SIZE] = "a\0 cookie is not a string";
  create(DAT_MEM_TYPE_SHARED_VIRTUAL, {.for_shared_memory = {made.data, &cookie}}, 4096);
  const DAT_LMR_PARAM param = made.query();
  EXPECT_EQ(param.mem_type, DAT_MEM_TYPE_SHARED_VIRTUAL);
  EXPECT_EQ(std::string_view(*param.region_desc.for_shared_memory.shared_memory_id, sizeof cookie),
            std::string_view(cookie, sizeof cookie));
  is_writable_by_the_peer();
}

REQUIRED(Lmr, SharedMemoryMustReallyBeShared) {
  char cookie[DAT_LMR_COOKIE_SIZE] = "private";
  create(DAT_MEM_TYPE_SHARED_VIRTUAL, {.for_shared_memory = {made.data, &cookie}}, 64)
      .gives(DAT_INVALID_STATE);
}

REQUIRED(Lmr, SyncTakesSegmentsOfSeveralLmrsAndPzs) {
  const Memory other = ia.new_memory(64, DAT_MEM_PRIV_ALL_FLAG, ia.new_pz());
  const DAT_LMR_TRIPLET segments[] = {client.memory.local(), other.local()};
  dat::lmr_sync_rdma_read(ia, segments, 2);
  dat::lmr_sync_rdma_write(ia, segments, 2);
}

REQUIRED(Lmr, SyncRefusesUnregisteredRanges) {
  const Memory freed = ia.new_memory();
  dat::lmr_free(freed.handle);
  for (const DAT_LMR_TRIPLET bad : {client.memory.local(4090), freed.local()}) {
    dat::lmr_sync_rdma_read(ia, &bad, 1).gives(bad_argument(2));
    dat::lmr_sync_rdma_write(ia, &bad, 1).gives(bad_argument(2));
  }
}

#if SUITE_DAT == 2
OUR_CHOICE(Lmr, ZeroBasedAddressingWorksOnlyIfAdvertised) {
  Result result =
      dat::lmr_create(server_ia, DAT_MEM_TYPE_VIRTUAL, {made.data}, 64, server_ia.pz,
                      DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_ZB, &made.handle, &made.lmr_context,
                      &made.rmr_context, &made.registered_size, &made.registered_address);
  if (!server_ia.attr.zb_supported) result.gives(DAT_MODEL_NOT_SUPPORTED);
}
#endif

}  // namespace
}  // namespace conformance
