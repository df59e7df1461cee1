// Opening, describing and closing an IA, and the protection zones within it.
#include "harness/census.h"
#include "harness/suite.h"

namespace conformance {
namespace {

using Adapter = OneIa;

REQUIRED(Adapter, OpenCreatesAnAsyncEvdWithoutACno) {
  const DAT_EVD_PARAM param = ia.async.query();
  EXPECT_TRUE(param.evd_flags & DAT_EVD_ASYNC_FLAG);
  EXPECT_GE(param.evd_qlen, 16);
  EXPECT_EQ(param.cno_handle, nullptr);
  DAT_EVD_HANDLE queried = nullptr;
  dat::ia_query(ia, &queried, 0, nullptr, 0, nullptr);
  EXPECT_EQ(queried, ia.async.handle);
}

OUR_CHOICE(Adapter, OpenChecksItsArguments) {
  DAT_HANDLE async = nullptr;
  DAT_HANDLE second = nullptr;
  dat::ia_open(0, &async, &second).gives(bad_argument(2));
  dat::ia_open(8, nullptr, &second).gives(bad_argument(3));
  async = ia.pz;
  dat::ia_open(8, &async, &second).gives(bad_handle(DAT_INVALID_HANDLE_EVD_ASYNC));
  async = ia.new_evd(DAT_EVD_DTO_FLAG);
  dat::ia_open(8, &async, &second).gives(bad_handle(DAT_INVALID_HANDLE_EVD_ASYNC));
}

REQUIRED(Adapter, ASecondOpenMayShareTheAsyncEvd) {
  DAT_HANDLE async = ia.async;
  DAT_HANDLE second = nullptr;
  dat::ia_open(0, &async, &second);
  EXPECT_EQ(async, ia.async.handle);
  dat::ia_close(second, DAT_CLOSE_GRACEFUL_FLAG);
  ia.async.stays_empty();  // it still exists
}

REQUIRED(Adapter, AnOpenMaySayThatTheAsyncEvdExistsElsewhere) {
  DAT_HANDLE async = DAT_EVD_ASYNC_EXISTS;
  DAT_HANDLE second = nullptr;
  dat::ia_open(0, &async, &second);
  EXPECT_TRUE(async == ia.async.handle || async == DAT_EVD_OUT_OF_SCOPE);
  dat::ia_close(second, DAT_CLOSE_GRACEFUL_FLAG);
}

OUR_CHOICE(Adapter, QueryChecksItsArguments) {
  dat::ia_query(ia, nullptr, kUndefined, &ia.attr, 0, nullptr).gives(bad_argument(3));
  dat::ia_query(ia, nullptr, DAT_IA_FIELD_ALL, nullptr, 0, nullptr).gives(bad_argument(4));
  dat::ia_query(ia, nullptr, 0, nullptr, kUndefined, &ia.provider).gives(bad_argument(5));
  dat::ia_query(ia, nullptr, 0, nullptr, DAT_PROVIDER_FIELD_ALL, nullptr).gives(bad_argument(6));
}

REQUIRED(Adapter, TheProviderNamesItselfAsItWasOpened) {
  EXPECT_STRNE(ia.provider.provider_name, "");
  EXPECT_STRNE(ia.attr.adapter_name, "");
  EXPECT_EQ(table_of(ia).device_name, settings.ia);
  EXPECT_EQ(ia.provider.dapl_version_major, DAT_VERSION_MAJOR);
  EXPECT_EQ(ia.provider.dapl_version_minor, DAT_VERSION_MINOR);
}

REQUIRED(Adapter, AttributesMeetTheMinimaOfDat) {
  EXPECT_GE(ia.provider.max_private_data_size, 64);
  ASSERT_GT(ia.provider.optimal_buffer_alignment, 0);
  EXPECT_EQ(DAT_OPTIMAL_ALIGNMENT % ia.provider.optimal_buffer_alignment, 0);
}

OUR_CHOICE(Adapter, AttributesAdvertiseWhatThisSuiteUses) {
  EXPECT_EQ(ia.provider.lmr_mem_types_supported, DAT_MEM_TYPE_LMR | DAT_MEM_TYPE_SHARED_VIRTUAL);
  EXPECT_EQ(ia.provider.completion_flags_supported & 0x1F, 0x1F);
  EXPECT_EQ(ia.provider.ep_creator, DAT_PSP_CREATES_EP_IFASKED);
  EXPECT_EQ(ia.provider.srq_supported, DAT_TRUE);
  EXPECT_EQ(ia.provider.srq_watermarks_supported, 0x111);
  EXPECT_EQ(ia.provider.srq_info_supported, 0x11);
  EXPECT_EQ(ia.provider.ep_recv_info_supported, 0x11);
  EXPECT_GT(ia.attr.max_rmrs, 0);
}

REQUIRED(Adapter, EachAdvertisedLimitOfAnEndpointCanBeHadAndNoMore) {
  const std::pair<DAT_COUNT DAT_EP_ATTR::*, DAT_COUNT> limits[] = {
      {&DAT_EP_ATTR::max_recv_dtos, ia.attr.max_dto_per_ep},
      {&DAT_EP_ATTR::max_request_dtos, ia.attr.max_dto_per_ep},
      {&DAT_EP_ATTR::max_recv_iov, ia.attr.max_iov_segments_per_dto},
      {&DAT_EP_ATTR::max_request_iov, ia.attr.max_iov_segments_per_dto},
      {&DAT_EP_ATTR::max_rdma_read_iov, ia.attr.max_iov_segments_per_rdma_read},
      {&DAT_EP_ATTR::max_rdma_write_iov, ia.attr.max_iov_segments_per_rdma_write},
      {&DAT_EP_ATTR::max_rdma_read_in, ia.attr.max_rdma_read_per_ep_in},
      {&DAT_EP_ATTR::max_rdma_read_out, ia.attr.max_rdma_read_per_ep_out}};
  for (const auto& [field, limit] : limits) {
    const Ep ep(ia, {with(field, limit)});
    dat::ep_free(ep);
    // On mlx5 a longer queue can be had with fewer segments.
    const bool is_length = limit == ia.attr.max_dto_per_ep;
    if (!beyond_dat() || (is_length && ia.attr.vendor_name == std::string_view("0x2c9"))) continue;
    const DAT_EP_ATTR beyond = with(field, limit + 1);
    DAT_EP_HANDLE none = nullptr;
    dat::ep_create(ia, ia.pz, ep.receives, ep.requests, ep.connection, &beyond, &none)
        .gives(bad_argument(6));
  }
}

OUR_CHOICE(Adapter, AllTheLimitsOfAnEndpointCanBeHadAtOnce) {
  DAT_EP_ATTR most = usual_attributes();
  most.max_recv_dtos = most.max_request_dtos = ia.attr.max_dto_per_ep;
  most.max_recv_iov = most.max_request_iov = ia.attr.max_iov_segments_per_dto;
  const Ep ep(ia, {most});
}

REQUIRED(Adapter, CloseChecksItsFlags) { dat::ia_close(ia, kUndefined).gives(bad_argument(2)); }

REQUIRED(Adapter, AGracefulCloseWaitsForTheConsumersObjects) {
  const Evd evd = ia.new_evd();
  dat::ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG).gives(bad_state(DAT_INVALID_STATE_IA_IN_USE));
  dat::pz_free(ia.pz);
  dat::ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG).gives(bad_state(DAT_INVALID_STATE_IA_IN_USE));
  dat::evd_free(evd);
  ia.close(DAT_CLOSE_GRACEFUL_FLAG);
}

REQUIRED(Adapter, AnAbruptCloseAbortsWaiters) {
  const Evd evd = ia.new_evd();
  Sleeper first([&] { wait_for_ever(evd).gives(DAT_ABORT); });
  Sleeper second([&] { wait_for_ever(ia.async).gives(DAT_ABORT); });
  const Ia keeps_the_library_loaded;
  ia.close();
  first.wakes();
  second.wakes();
}

using AbruptClose = Connected;

REQUIRED(AbruptClose, FreesEveryKindOfObjectAndTellsThePeers) {
  const Evd watched = server_ia.new_evd(DAT_EVD_SOFTWARE_FLAG, 4, server_ia.new_cno());
  const Srq srq = beyond_dat() ? server_ia.new_srq() : Srq{};
  if (beyond_dat()) srq.recv(1);
  const Listener reserved(server_ia, Ep(server_ia, {.srq = srq}));
  server.recv(2);
  const Ep unanswered(ia);
  unanswered.connect(listener);
  listener.next_request();
  server_ia.close();
  if (!beyond_dat()) return;
  client.hears(kDisconnected);
  unanswered.hears(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  dat::evd_free(watched).gives(DAT_INVALID_HANDLE);
}

using Reopening = NoIa;

REQUIRED(Reopening, LeavesNoDescriptorOrThreadBehind) {
  const auto use_once = [] {
    Pair pair;
    pair.connect();
    pair.exchange();
    pair.ia.close();
    pair.server_ia.close();
  };
  use_once();  // librdmacm keeps what it opens for itself
  const int descriptors = entries_of("/proc/self/fd");
  const int threads = entries_of("/proc/self/task");
  use_once();
  use_once();
  eventually([&] { return entries_of("/proc/self/fd") <= descriptors; });
  eventually([&] { return entries_of("/proc/self/task") <= threads; });
}

using Pz = OneIa;

REQUIRED(Pz, NamesItsIa) {
  DAT_PZ_PARAM param{};
  dat::pz_query(ia.pz, DAT_PZ_FIELD_ALL, &param);
  EXPECT_EQ(param.ia_handle, ia.handle);
}

OUR_CHOICE(Pz, CreateNeedsAnOutput) { dat::pz_create(ia, nullptr).gives(bad_argument(2)); }

REQUIRED(Pz, IsHeldByAnLmr) {
  const Memory memory = ia.new_memory();
  dat::pz_free(ia.pz).gives(bad_state(DAT_INVALID_STATE_PZ_IN_USE));
  dat::lmr_free(memory.handle);
  dat::pz_free(ia.pz);
}

OPTIONAL(Pz, IsHeldByAnRmr) {
  DAT_RMR_HANDLE rmr = ia.new_rmr();
  dat::pz_free(ia.pz).gives(bad_state(DAT_INVALID_STATE_PZ_IN_USE));
  dat::rmr_free(rmr);
  dat::pz_free(ia.pz);
}

REQUIRED(Pz, IsHeldByAnEndpoint) {
  const Ep ep(ia);
  dat::lmr_free(ep.memory.handle);
  dat::pz_free(ia.pz).gives(bad_state(DAT_INVALID_STATE_PZ_IN_USE));
  dat::ep_free(ep);
  dat::pz_free(ia.pz);
}

OUR_CHOICE(Pz, IsHeldByAnSrq) {
  const Srq srq = ia.new_srq();
  dat::lmr_free(srq.memory.handle);
  dat::pz_free(ia.pz).gives(bad_state(DAT_INVALID_STATE_PZ_IN_USE));
  dat::srq_free(srq);
  dat::pz_free(ia.pz);
}

}  // namespace
}  // namespace conformance
