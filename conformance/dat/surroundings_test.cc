// What lies round an IA: its registry entry, the environment, descriptors and the device.
#include <dlfcn.h>
#include <sys/resource.h>

#include <cstdlib>

#include "harness/suite.h"

namespace conformance {
namespace {

using Edge = Unconnected;
using ConnectedEdge = Connected;

OUR_CHOICE(Edge, AnIaWhoseAddressHasLostItsDeviceIsNotFound) {
  const Fault fault("fail call=rdma_bind_addr errno=ENODEV");
  DAT_HANDLE async = nullptr;
  DAT_HANDLE opened = nullptr;
  dat::ia_open(8, &async, &opened).gives(DAT_PROVIDER_NOT_FOUND);
}

OUR_CHOICE(Edge, CallsThatNeedADescriptorSayWhenNoneIsLeft) {
  constexpr rlim_t kFew = 8;  // the limit also bounds how many a thread may poll
  // UBSan needs descriptors too, the first time that it checks the type of an object.
  dat::cno_free(ia.new_cno());
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{kFew, usual.rlim_max};
  mark_provoked();
  setrlimit(RLIMIT_NOFILE, &none);
  std::vector<fabric::Fd> rest;
  for (int fd = dup(STDOUT_FILENO); fd >= 0; fd = dup(STDOUT_FILENO)) rest.emplace_back(fd);
  Memory memory;
  char cookie[DAT_LMR_COOKIE_SIZE] = "";
  dat::lmr_create(ia, DAT_MEM_TYPE_SHARED_VIRTUAL,
                  {.for_shared_memory = {client.memory.data, &cookie}}, 64, ia.pz,
                  DAT_MEM_PRIV_ALL_FLAG,
#if SUITE_DAT == 2
                  DAT_VA_TYPE_VA,
#endif
                  &memory.handle, &memory.lmr_context, nullptr, nullptr, nullptr)
      .gives(DAT_INSUFFICIENT_RESOURCES);
#if SUITE_DAT == 2
  DAT_FD fd = -1;
  DAT_HANDLE cno = nullptr;
  dat::cno_fd_create(ia, &fd, &cno).gives(DAT_INSUFFICIENT_RESOURCES);
#endif
  setrlimit(RLIMIT_NOFILE, &usual);
}

OUR_CHOICE(Edge, ALostDeviceRefusesWhatWouldUseItAndFreesTheRest) {
  const Srq srq = ia.new_srq();
  DAT_RMR_HANDLE rmr = ia.new_rmr();
  const Fault fault("event type=DEVICE_FATAL");
  ia.reports(DAT_ASYNC_ERROR_IA_CATASTROPHIC, ia, DAT_IA_CATASTROPHIC_ERROR);
  client.connect(listener).gives(out_of(DAT_RESOURCE_DEVICE));
  Memory memory;
  create_lmr(ia, DAT_MEM_TYPE_VIRTUAL, {client.memory.data}, 64, ia.pz, DAT_MEM_PRIV_ALL_FLAG,
             memory)
      .gives(out_of(DAT_RESOURCE_DEVICE));
  client.requests.stays_empty();
#if SUITE_DAT == 2
  EXPECT_EQ(srq.query().srq_state, DAT_SRQ_STATE_SHUTDOWN);
  dat::srq_resize(srq, 100).gives(bad_state(DAT_INVALID_STATE_SRQ_SHUTDOWN));
#else
  EXPECT_EQ(srq.query().srq_state, DAT_SRQ_STATE_ERROR);
  dat::srq_resize(srq, 100).gives(bad_state(DAT_INVALID_STATE_SRQ_ERROR));
#endif
  dat::ep_free(client);
  dat::srq_free(srq);
  dat::rmr_free(rmr);
  for (DAT_LMR_HANDLE lmr : {client.memory.handle, srq.memory.handle}) dat::lmr_free(lmr);
  dat::pz_free(ia.pz);
}

OUR_CHOICE(ConnectedEdge, AnUnreadableEventQueueIsReportedOnceAndRecovers) {
  {
    const Fault failing("fail call=ibv_get_async_event errno=EIO");
    const Fault event("event type=GID_CHANGE");
    ia.reports(DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, ia, DAT_IA_OTHER_ERROR);
    ia.async.stays_empty();
  }
  const Fault fatal("event type=DEVICE_FATAL");
  ia.reports(DAT_ASYNC_ERROR_IA_CATASTROPHIC, ia, DAT_IA_CATASTROPHIC_ERROR);
}

using Environment = NoIa;

OUR_CHOICE(Environment, AnInlineSizeAboveTheDevicesIsLowered) {
  setenv("DAPL_MAX_INLINE", "4096", 1);
  const Pair pair;
  pair.connect();
  for (const size_t size : {64, 4096}) {
    pair.client.write(size, pair.server.memory.remote(0, size),
                      {pair.client.memory.local(0, size)});
    pair.client.requests.completes(size);
    EXPECT_EQ(pair.server.memory.bytes(0, size), pair.client.memory.bytes(0, size));
  }
}

OUR_CHOICE(Environment, BadValuesAreNamedAndIgnored) {
  const char* const variables[] = {"DAPL_ACK_TIMER", "DAPL_ACK_RETRY", "DAPL_RNR_TIMER",
                                   "DAPL_RNR_RETRY"};
  const char* const values[] = {"32", "-1", "", "7x"};
  for (int i = 0; i < 4; ++i) setenv(variables[i], values[i], 1);
  testing::internal::CaptureStderr();
  const Pair pair;
  const std::string log = testing::internal::GetCapturedStderr();
  for (const char* variable : variables) EXPECT_NE(log.find(variable), log.npos);
  pair.connect();
  pair.exchange();
}

using SharedAsyncEvd = NoIa;

OUR_CHOICE(SharedAsyncEvd, MayGoBeforeTheIaThatBorrowedIt) {
  Ia owner;
  DAT_HANDLE async = owner.async;
  DAT_HANDLE borrower = nullptr;
  dat::ia_open(0, &async, &borrower);
  owner.close();
  dat::ia_query(borrower, &async, 0, nullptr, 0, nullptr);
  EXPECT_EQ(async, DAT_EVD_OUT_OF_SCOPE);

  DAT_HANDLE third = nullptr;
  async = DAT_EVD_ASYNC_EXISTS;
  dat::ia_open(0, &async, &third);
  EXPECT_EQ(async, DAT_EVD_OUT_OF_SCOPE);
  for (DAT_HANDLE ia : {third, borrower}) dat::ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG);
}

// Entries added as a registry adds them, through the provider's own entry point.
struct OwnEntry : OneIa {
  Result open(const char* parameters, DAT_UINT32 major = DAT_VERSION_MAJOR) {
    Dl_info provider{};
    dladdr(reinterpret_cast<void*>(table_of(ia).ia_close_func), &provider);
    void* library = dlopen(provider.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    DAT_PROVIDER_INFO info{"", major, DAT_VERSION_MINOR, DAT_FALSE};
    std::snprintf(info.ia_name, sizeof info.ia_name, "entry-%d", ++entries);
    reinterpret_cast<DAT_PROVIDER_INIT_FUNC>(dlsym(library, DAT_PROVIDER_INIT_FUNC_STR))(
        &info, parameters);
    DAT_HANDLE async = nullptr;
    DAT_HANDLE opened = nullptr;
    const DAT_RETURN status = dat_ia_openv(info.ia_name, 8, &async, &opened, DAT_VERSION_MAJOR,
                                           DAT_VERSION_MINOR, DAT_FALSE);
    reinterpret_cast<DAT_PROVIDER_FINI_FUNC>(dlsym(library, DAT_PROVIDER_FINI_FUNC_STR))(&info);
    return dat::observed("dat_ia_open", status);
  }

  int entries = 0;
};

OUR_CHOICE(OwnEntry, ParametersThatNameNothingAreExplained) {
  const std::string device = ia.attr.adapter_name;
  const std::pair<std::string, const char*> complaints[] = {
      {device + " one", "not a port number"},
      {device + " 9", "does not exist"},
      {"not/a/host", "no RDMA device, interface"},
      {"203.0.113.77", "no RDMA device has the address"}};
  for (const auto& [parameters, complaint] : complaints) {
    testing::internal::CaptureStderr();
    const DAT_RETURN_TYPE type = open(parameters.c_str()).type();
    EXPECT_NE(testing::internal::GetCapturedStderr().find(complaint), std::string::npos);
    EXPECT_EQ(type, DAT_PROVIDER_NOT_FOUND);
  }
}

OUR_CHOICE(OwnEntry, IsNotAddedForAnotherVersionOrWithoutMemory) {
  open("", DAT_VERSION_MAJOR + 1).gives(DAT_PROVIDER_NOT_FOUND);
  const Fault fault("fail call=malloc");
  open("").gives(DAT_PROVIDER_NOT_FOUND);
}

}  // namespace
}  // namespace conformance
