// Rare turns of a connection's life, unusual environments, and bad input that no other topic owns.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cstdlib>

#include "harness/suite.h"

namespace conformance {
namespace {

using namespace std::string_literals;

std::string latest_connection() { return " conn=" + std::to_string(fabric_sim_connections()); }

using Edge = Unconnected;
using ConnectedEdge = Connected;

TEST_F(Edge, DataThatOvertakesTheConfirmationStillFollowsEstablished) {
  const Evd all = server_ia.new_evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
  server = Ep(server_ia, {.receives = all, .connection = all});
  const Fault fault("drop-cm message=rtu");
  server.recv(1);
  client.connect(listener);
  server.accept(listener.next_request());
  client.hears(kEstablished);
  client.send(2);
  all.next(kEstablished);
  all.completes(1);
}

TEST_F(Edge, ADisconnectThatOvertakesTheConfirmationStillFollowsEstablished) {
  const Fault fault("drop-cm message=rtu");
  client.connect(listener);
  server.accept(listener.next_request());
  client.hears(kEstablished);
  client.disconnect();
  server.connection.next(kEstablished);
  server.hears(kDisconnected);
}

TEST_F(Edge, AFailedResolutionIsRetriedIfItTimedOut) {
  for (const char* step : {"ADDR_ERROR", "ROUTE_ERROR"}) {
    const Fault fault("cm-event nth=1 type="s + step);
    connect(Ep(ia), Ep(server_ia));
  }
}

TEST_F(Edge, PrivateDataThatLooksLikeFramingArrivesAsItWas) {
  const std::string frame = "\xd4part\x01"s + std::string(50, '\x01');
  const std::string trailer = std::string(52, '\0') + "\xd4\x70\x1e\x02";
  const std::string overlong_trailer = std::string(52, '\0') + "\xd4\x70\x1e\x7f";
  for (const std::string& data : {frame, trailer, overlong_trailer}) {
    Ep(ia).connect(listener, data);
    EXPECT_TRUE(carries(query_request(listener.next_request()), data));
  }
}

TEST_F(Edge, FreeingAnEvdRejectsTheRequestsThatWaitInIt) {
  client.connect(listener);
  listener.evd.fills_to(1);
  dat::psp_free(listener.handle);
  dat::evd_free(listener.evd);
  client.hears(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST_F(Edge, UnansweredRequestsDoNotHoldUpAGracefulClose) {
  DAT_HANDLE async = nullptr;
  DAT_HANDLE other = nullptr;
  dat::ia_open(8, &async, &other);
  Listener bare;
  dat::evd_create(other, 4, nullptr, DAT_EVD_CR_FLAG, &bare.evd.handle);
  dat::psp_create_any(other, &bare.qualifier, bare.evd, DAT_PSP_PROVIDER_FLAG, &bare.handle);
  bare.address = listener.address;
  client.connect(bare);
  bare.next_request();
  dat::psp_free(bare.handle);
  dat::evd_free(bare.evd);
  dat::ia_close(other, DAT_CLOSE_GRACEFUL_FLAG);
  client.hears(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST_F(Edge, AHandoffWithoutMemoryLeavesTheRequestWhereItWas) {
  const Listener other(server_ia, DAT_PSP_PROVIDER_FLAG);
  client.connect(listener);
  DAT_CR_HANDLE request = listener.next_request();
  for (int nth = 1;; ++nth) {
    const Fault fault("fail call=malloc nth=" + std::to_string(nth), Fault::kMayNotFire);
    Result result = dat::cr_handoff(request, other.qualifier);
    if (fault.fired() == 0) break;
    result.gives(out_of(DAT_RESOURCE_MEMORY));
  }
  reject(other.next_request());
  client.hears(DAT_CONNECTION_EVENT_PEER_REJECTED);
}

TEST_F(Edge, AListenerThatCannotBindSaysWhy) {
  const std::pair<const char*, Error> outcomes[] = {{"EACCES", bad_argument(2)},
                                                    {"ENODEV", out_of(DAT_RESOURCE_DEVICE)}};
  for (const auto& [error, expected] : outcomes) {
    const Fault fault("fail call=rdma_bind_addr errno="s + error);
    DAT_HANDLE psp = nullptr;
    dat::psp_create(server_ia, 80, listener.evd, DAT_PSP_CONSUMER_FLAG, &psp).gives(expected);
  }
  {
    const Fault fault("fail call=rdma_bind_addr errno=EADDRINUSE");
    DAT_CONN_QUAL qualifier = 0;
    DAT_HANDLE psp = nullptr;
    dat::psp_create_any(server_ia, &qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG, &psp)
        .gives(DAT_CONN_QUAL_UNAVAILABLE);
  }
#if SUITE_DAT == 2
  const Fault fault("fail call=rdma_bind_addr errno=EACCES");
  DAT_COMM comm{listener.address->sa_family, SOCK_STREAM, 0};
  DAT_HANDLE csp = nullptr;
  dat::csp_create(server_ia, &comm, listener.address, listener.evd, &csp).gives(bad_argument(3));
#endif
}

TEST_F(Edge, AnIaWhoseAddressHasLostItsDeviceIsNotFound) {
  const Fault fault("fail call=rdma_bind_addr errno=ENODEV");
  DAT_HANDLE async = nullptr;
  DAT_HANDLE opened = nullptr;
  dat::ia_open(8, &async, &opened).gives(DAT_PROVIDER_NOT_FOUND);
}

TEST_F(Edge, CallsThatNeedADescriptorSayWhenNoneIsLeft) {
  constexpr rlim_t kFew = 8;  // the limit also bounds how many a thread may poll
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{kFew, usual.rlim_max};
  mark_provoked();
  setrlimit(RLIMIT_NOFILE, &none);
  std::vector<fabric::Fd> rest;
  for (int fd = dup(STDOUT_FILENO); fd >= 0; fd = dup(STDOUT_FILENO)) rest.emplace_back(fd);
  Memory memory;
  char cookie[DAT_LMR_COOKIE_SIZE] = "";
  // Through the table, since the interposer would need a descriptor to trace the failure.
  dat::lmr_create
      .through(table_of(ia), provider_handle(ia), DAT_MEM_TYPE_SHARED_VIRTUAL,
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

TEST_F(Edge, MemoryThatCannotBePinnedIsABadRegion) {
  const Fault fault("fail call=ibv_reg_mr errno=EFAULT");
  Memory memory;
  create_lmr(ia, DAT_MEM_TYPE_VIRTUAL, {client.memory.data}, 64, ia.pz, DAT_MEM_PRIV_ALL_FLAG,
             memory)
      .gives(bad_argument(3));
}

TEST_F(Edge, RegisteringNothingAtAllIsALengthErrorAsDapltestExpects) {
  Memory memory;
  create_lmr(ia, DAT_MEM_TYPE_VIRTUAL, {}, 0, ia.pz, DAT_MEM_PRIV_ALL_FLAG, memory)
      .gives(DAT_LENGTH_ERROR);
}

TEST_F(ConnectedEdge, MemoryThatTheDeviceWillNotFreeStaysUsable) {
  const Fault fault("fail call=ibv_dereg_mr errno=EIO nth=1");
  dat::lmr_free(client.memory.handle).gives(DAT_INTERNAL_ERROR);
  exchange();
}

TEST_F(ConnectedEdge, ReadOnlyPagesCanBeRegisteredForReading) {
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
TEST_F(ConnectedEdge, MemoryThatCanBePinnedOnlyWithoutWindowsTakesNoRmr) {
  const Fault fault("fail call=ibv_reg_mr errno=EFAULT nth=1");
  client.memory = ia.new_memory(64, DAT_MEM_PRIV_LOCAL_READ_FLAG);
  exchange();
  DAT_RMR_CONTEXT context = 0;
  client
      .post_bind(ia.new_rmr(), client.memory, client.memory.local(), DAT_MEM_PRIV_REMOTE_READ_FLAG,
                 &context)
      .gives({DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_READ});
}

TEST_F(ConnectedEdge, AChangeOfAddressIsIgnoredButARemovalIsNot) {
  Fault("cm-event type=ADDR_CHANGE side=active at=0s" + latest_connection()).fires();
  exchange();
  const Fault removal("cm-event type=DEVICE_REMOVAL side=active at=0s" + latest_connection());
  ia.reports(DAT_ASYNC_ERROR_IA_CATASTROPHIC, ia, DAT_IA_CATASTROPHIC_ERROR);
  client.hears(kBroken);
}

TEST_F(Edge, ShrinkingBelowAWaitersThresholdIsRefused) {
  const Evd evd = ia.new_evd();
  const Sleeper waiter([&] { wait_for_ever(evd, 2); });
  dat::evd_resize(evd, 1).gives(DAT_INVALID_STATE);
  dat::evd_resize(evd, 2);
  evd.post(1);
  evd.post(2);
}

TEST_F(Edge, AModifiedEndpointMustStillHoldItsReceives) {
  client.recv(1, {client.memory.local(0, 8), client.memory.local(8, 8)});
  client.recv(2);
  DAT_EP_PARAM param{.ep_attr = with(&DAT_EP_ATTR::max_recv_dtos, 1)};
  dat::ep_modify(client, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &param).gives(bad_argument(3));
  param.ep_attr.max_recv_iov = 1;
  dat::ep_modify(client, DAT_EP_FIELD_EP_ATTR_MAX_RECV_IOV, &param).gives(bad_argument(3));
}

TEST_F(Edge, AnAgentCannotCloseItsIa) {
  static std::atomic<bool> refused;
  const auto close = [](void* handle, DAT_EVD_HANDLE evd) {
    if (evd) refused = dat::ia_close(handle, DAT_CLOSE_ABRUPT_FLAG).type() == DAT_INVALID_STATE;
  };
  ia.new_evd(DAT_EVD_SOFTWARE_FLAG, 4, ia.new_cno({ia.handle, close})).post(1);
  eventually([] { return refused.load(); });
}

TEST_F(Edge, ALostDeviceRefusesWhatWouldUseItAndFreesTheRest) {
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

TEST_F(ConnectedEdge, AnUnreadableEventQueueIsReportedOnceAndRecovers) {
  {
    const Fault failing("fail call=ibv_get_async_event errno=EIO");
    const Fault event("event type=GID_CHANGE");
    ia.reports(DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, ia, DAT_IA_OTHER_ERROR);
    ia.async.stays_empty();
  }
  const Fault fatal("event type=DEVICE_FATAL");
  ia.reports(DAT_ASYNC_ERROR_IA_CATASTROPHIC, ia, DAT_IA_CATASTROPHIC_ERROR);
}

TEST_F(ConnectedEdge, ALateConnectionErrorBreaksOnce) {
  const Fault fault("cm-event type=UNREACHABLE side=active at=0s" + latest_connection());
  client.hears(kBroken);
  client.connection.stays_empty();
}

TEST_F(ConnectedEdge, TwoThreadsMayWaitForCompletionsOfOneIa) {
  client.recv(1);
  server.recv(2);
  Sleeper first([&] { client.requests.completes(3); });
  const Sleeper second([&] { client.receives.completes(1); });
  client.send(3);
  first.wakes();
  server.send(4);
}

TEST_F(ConnectedEdge, ABusyEndpointIsHeardAmongManyCompletionQueues) {
  const DAT_COUNT deep = std::min(ia.attr.max_dto_per_ep, 2000);
  client = Ep(ia, {.attributes = with(&DAT_EP_ATTR::max_recv_dtos, deep)});
  server = Ep(server_ia);
  connect();
  DAT_EVENT event{};
  for (int poll = 0; poll < 5000; ++poll) {
    dat::evd_dequeue(client.receives, &event).gives(DAT_QUEUE_EMPTY);
  }
  client.recv(1);
  server.send(2);
  eventually([&] { return dat::evd_dequeue(client.receives, &event).type() == DAT_SUCCESS; });
}

TEST(Environment, AnUnansweredGracefulDisconnectTimesOut) {
  setenv("DAPL_DISCONNECT_TIMEOUT_MS", "30", 1);
  const Pair pair;
  pair.connect();
  const Fault fault("drop-cm message=dreq");
  pair.client.disconnect(DAT_CLOSE_GRACEFUL_FLAG);
  pair.ia.reports(DAT_ASYNC_ERROR_TIMED_OUT, pair.client, DAT_EP_TRANSFER_TO_ERROR);
  pair.client.hears(kDisconnected);
}

// Its retransmissions take over a minute to run out, so the rule reports that they have.
TEST(Environment, AGracefulDisconnectTimesOutWhenTheConnectionManagerGivesUp) {
  setenv("DAPL_DISCONNECT_TIMEOUT_MS", "3600000", 1);
  const Pair pair;
  pair.connect();
  const Fault lost("drop-cm message=dreq");
  pair.client.disconnect(DAT_CLOSE_GRACEFUL_FLAG);
  lost.fires();
  const Fault gives_up("cm-event type=UNREACHABLE side=active at=0s" + latest_connection());
  pair.ia.reports(DAT_ASYNC_ERROR_TIMED_OUT, pair.client, DAT_EP_TRANSFER_TO_ERROR);
  pair.client.hears(kDisconnected);
}

TEST(Environment, AnInlineSizeAboveTheDevicesIsLowered) {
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

TEST(Environment, BadValuesAreNamedAndIgnored) {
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

TEST(SharedAsyncEvd, MayGoBeforeTheIaThatBorrowedIt) {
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

TEST_F(Edge, TheTablesOwnOpenChecksWhatARegistryWould) {
  const auto open = [&](const char* name, DAT_HANDLE* result) {
    DAT_HANDLE async = nullptr;
    return dat::observed("dat_ia_open",
                         table_of(ia).ia_open_func(const_cast<char*>(name), 8, &async, result));
  };
  DAT_HANDLE opened = nullptr;
  open(nullptr, &opened).gives(bad_argument(1));
  open(settings.ia.c_str(), nullptr).gives(bad_argument(4));
  open("no such IA", &opened).gives(DAT_PROVIDER_NOT_FOUND);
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

TEST_F(OwnEntry, ParametersThatNameNothingAreExplained) {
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

TEST_F(OwnEntry, IsNotAddedForAnotherVersionOrWithoutMemory) {
  open("", DAT_VERSION_MAJOR + 1).gives(DAT_PROVIDER_NOT_FOUND);
  const Fault fault("fail call=malloc");
  open("").gives(DAT_PROVIDER_NOT_FOUND);
}

TEST_F(Edge, AnAbandonedRequestMayStillBeAcceptedRejectedOrHandedOff) {
  const Listener other(server_ia);
  DAT_CR_HANDLE requests[2];
  for (DAT_CR_HANDLE& request : requests) {
    const Ep active(ia);
    active.connect(listener);
    request = listener.next_request();
    dat::ep_free(active);
  }
  connect();  // by now the server has heard of both
  reject(requests[0]);
  dat::cr_handoff(requests[1], other.qualifier);
  const Ep passive(server_ia);
  passive.accept(other.next_request());
  passive.hears(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
}

TEST_F(ConnectedEdge, UnbindingWhatIsNotBoundStillCompletes) {
  DAT_RMR_HANDLE rmr = ia.new_rmr();
  client.bind(rmr, 0, 0);
  exchange();
}

TEST_F(ConnectedEdge, RemoteReadThroughAnRmrNeedsAReadableLmr) {
  const Memory opaque = ia.new_memory(64, DAT_MEM_PRIV_NONE_FLAG);
  DAT_RMR_CONTEXT context = 0;
  client.post_bind(ia.new_rmr(), opaque, opaque.local(), DAT_MEM_PRIV_REMOTE_READ_FLAG, &context)
      .gives({DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_READ});
}

TEST_F(Edge, MissingAndOversizedArgumentsAreNamed) {
  const Srq srq = ia.new_srq();
  Segments many(64, srq.memory.local(0, 1));
  for (const DAT_COUNT count : {srq.query().max_recv_iov + 1, 64}) {
    dat::srq_post_recv(srq, count, many.data(), cookie_of(1)).gives(bad_argument(2));
  }
  dat::srq_resize(srq, ia.attr.max_recv_per_srq + 1).gives(bad_argument(2));
  dat::ep_recv_query(client, nullptr, nullptr).gives(bad_argument(2));
  dat::lmr_sync_rdma_read(ia, nullptr, 1).gives(bad_argument(2));
  DAT_HANDLE made = nullptr;
  dat::psp_create(ia, 5000, nullptr, DAT_PSP_CONSUMER_FLAG, &made)
      .gives(bad_handle(DAT_INVALID_HANDLE_EVD_CR));
  const DAT_EP_ATTR no_such_service = with(&DAT_EP_ATTR::service_type, kUndefined);
  dat::ep_create(ia, ia.pz, nullptr, nullptr, nullptr, &no_such_service, &made)
      .gives(bad_argument(6));
  DAT_LMR_TRIPLET unregistered = client.memory.local();
  unregistered.lmr_context ^= 0xFF;
  DAT_RMR_CONTEXT unused = 0;
  client.post_bind(ia.new_rmr(), client.memory, unregistered, DAT_MEM_PRIV_ALL_FLAG, &unused)
      .gives(bad_argument(kDat2 ? 3 : 2));
  DAT_HANDLE not_an_evd = &made;
  dat::ia_open(8, &not_an_evd, &made).gives(bad_handle(DAT_INVALID_HANDLE_EVD_ASYNC));
  dat::ep_connect(client, Address("ff02::1"), 1, 1, 0, nullptr, DAT_QOS_BEST_EFFORT,
                  DAT_CONNECT_DEFAULT_FLAG)
      .gives({DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED});
  dat::ep_connect(client, listener.address, 1, 1, -1, nullptr, DAT_QOS_BEST_EFFORT,
                  DAT_CONNECT_DEFAULT_FLAG)
      .gives(bad_argument(5));

  Memory memory;
  create_lmr(ia, DAT_MEM_TYPE_SHARED_VIRTUAL, {.for_shared_memory = {srq.memory.data, nullptr}}, 64,
             ia.pz, DAT_MEM_PRIV_ALL_FLAG, memory)
      .gives(bad_argument(3));
  const auto create = [&](DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* context) {
    return dat::lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {srq.memory.data}, 64, ia.pz,
                           DAT_MEM_PRIV_ALL_FLAG,
#if SUITE_DAT == 2
                           DAT_VA_TYPE_VA,
#endif
                           lmr, context, nullptr, nullptr, nullptr);
  };
  create(nullptr, &memory.lmr_context).gives(bad_argument(kDat2 ? 8 : 7));
  create(&made, nullptr).gives(bad_argument(kDat2 ? 9 : 8));
}

#if SUITE_DAT == 2
TEST_F(ConnectedEdge, TheLaterCallsNameTheirBadArguments) {
  DAT_HANDLE made = nullptr;
  DAT_RMR_CONTEXT context = 0;
  const DAT_LMR_TRIPLET range = client.memory.local();
  const auto bind = [&](DAT_LMR_HANDLE lmr, DAT_VA_TYPE type) {
    return dat::rmr_bind(ia.new_rmr(), lmr, &range, DAT_MEM_PRIV_ALL_FLAG, type, client,
                         cookie_of(1), kNoFlags, &context);
  };
  bind(ia.new_memory().handle, DAT_VA_TYPE_VA).gives(bad_argument(3));
  bind(client.memory.handle, kUndefined).gives(bad_argument(5));

  const DAT_RMR_TRIPLET sink = client.memory.remote();
  dat::ep_post_rdma_read_to_rmr(client, &sink, cookie_of(1), nullptr, kNoFlags)
      .gives(bad_argument(4));

  DAT_COMM comm{AF_INET6, SOCK_STREAM, 0};
  dat::csp_create(server_ia, &comm, Address("0.0.0.0"), listener.evd, &made)
      .gives({DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED});
  dat::csp_create(server_ia, &comm, Address("::"), listener.evd, nullptr).gives(bad_argument(5));
}

TEST_F(Edge, ExtensionsCheckTheirArguments) {
  DAT_UINT64 values[DCNT_IA_ALL_COUNTERS];
  const auto query = [&](DAT_HANDLE handle, int which, DAT_UINT64* into) {
    return dat::extension(dat_extension_op(handle, DAT_IB_QUERY_COUNTERS_OP, which, into, 0));
  };
  query(ia.pz, 0, values).gives(DAT_INVALID_HANDLE);
  query(client, -1, values).gives(bad_argument(3));
  query(client, DCNT_EP_ALL_COUNTERS + 1, values).gives(bad_argument(3));
  query(client, 0, nullptr).gives(bad_argument(4));
  dat::extension(dat_extension_op(ia, DAT_IB_START_COUNTERS_OP, DCNT_IA_CM));
  dat::extension(dat_extension_op(ia, DAT_IB_STOP_COUNTERS_OP, DCNT_IA_LNK))
      .gives(DAT_MODEL_NOT_SUPPORTED);
  dat::extension(dat_extension_op(ia, DAT_IB_STOP_COUNTERS_OP, 9)).gives(bad_argument(3));
  dat::extension(dat_extension_op(ia, 99)).gives(DAT_NOT_IMPLEMENTED);
  DAT_HANDLE opened = nullptr;
  dat::extension(dat_ib_open_query(const_cast<char*>(settings.ia.c_str()), &opened,
                                   DAT_IA_FIELD_ALL, nullptr, 0, nullptr))
      .gives(DAT_INVALID_PARAMETER);
}

TEST_F(Edge, ACspCannotListenOnALocalAddressThatIsNotItsPorts) {
  DAT_COMM comm{AF_INET, SOCK_STREAM, IPPROTO_TCP};
  DAT_HANDLE csp = nullptr;
  dat::csp_create(server_ia, &comm, Address("127.0.0.1"), listener.evd, &csp)
      .gives({DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE});
}

TEST_F(Edge, ACspMayListenOnTheWildcardAddress) {
  const int family = ia.address()->sa_family;
  DAT_COMM comm{family, SOCK_STREAM, IPPROTO_TCP};
  listener.qualifier = free_qualifier(ia);
  dat::csp_create(server_ia, &comm,
                  Address(family == AF_INET ? "0.0.0.0" : "::", listener.qualifier), listener.evd,
                  &listener.handle);
  connect();
}
#endif

}  // namespace
}  // namespace conformance
