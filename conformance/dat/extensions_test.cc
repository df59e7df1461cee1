// The InfiniBand extensions of DAT 2.0, and the one call of its high-availability model.
#include <cstring>

#include "harness/suite.h"

namespace conformance {
namespace {

struct Extension : Connected {
  // The operand is the first word of a buffer that allows atomics.
  void make_target(uint64_t value) {
    target = server_ia.new_memory(64, static_cast<DAT_MEM_PRIV_FLAGS>(
                                          +DAT_MEM_PRIV_ALL_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC));
    std::memcpy(target.data, &value, sizeof value);
    remote = target.remote(0, 8);
  }

  Result fetch_and_add(uint64_t addend, Where where = {}) {
    return dat::extension(
        dat_ib_post_fetch_and_add(client.handle, addend, &local, cookie_of(1), &remote, kNoFlags),
        where);
  }

  // iWARP has neither atomics nor immediate data.
  static bool is_lacking(Result&& posted) {
    if (on_iwarp()) posted.gives(DAT_MODEL_NOT_SUPPORTED);
    return on_iwarp();
  }

  // Waits for an extended completion, and returns the extension's part of it.
  static DAT_IB_EXTENSION_EVENT_DATA completes(const Evd& evd, DAT_IB_EXT_TYPE type, int operation,
                                               DAT_UINT32 length) {
    const DAT_EVENT event = evd.next(static_cast<DAT_EVENT_NUMBER>(DAT_IB_DTO_EVENT));
    const auto& dto = event.event_data.dto_completion_event_data;
    DAT_IB_EXTENSION_EVENT_DATA extension{};
    std::memcpy(&extension, event.event_extension_data, sizeof extension);
    EXPECT_EQ(dto.status, DAT_DTO_SUCCESS);
    EXPECT_EQ(dto.user_cookie.as_64, 1);
    EXPECT_EQ(dto.operation, operation);
    EXPECT_EQ(dto.transfered_length, length);
    EXPECT_EQ(extension.type, type);
    EXPECT_EQ(extension.status, DAT_OP_SUCCESS);
    return extension;
  }

  static uint64_t word_in(const Memory& memory) {
    uint64_t word = 0;
    std::memcpy(&word, memory.data, sizeof word);
    return word;
  }

  // The header's own macro for this names a constant that it does not define.
  static DAT_UINT64 counter(DAT_HANDLE handle, int which, bool reset = false, Where where = {}) {
    DAT_UINT64 values[DCNT_IA_ALL_COUNTERS] = {};
    dat::extension(dat_extension_op(handle, DAT_IB_QUERY_COUNTERS_OP, which, values, int{reset}),
                   where);
    return values[which];
  }

  Memory target;
  DAT_LMR_TRIPLET local = client.memory.local(0, 8);
  DAT_RMR_TRIPLET remote = server.memory.remote(0, 8);
};

OUR_CHOICE(Extension, IsAdvertised) {
  EXPECT_EQ(ia.attr.extension_supported, DAT_EXTENSION_IB);
  EXPECT_EQ(ia.attr.extension_version, DAT_IB_EXTENSION_VERSION);
  const DAT_NAMED_ATTR* const first = ia.provider.provider_specific_attr;
  const DAT_NAMED_ATTR* const end = first + ia.provider.num_provider_specific_attr;
  for (const std::string name : {DAT_IB_ATTR_FETCH_AND_ADD, DAT_IB_ATTR_CMP_AND_SWAP,
                                 DAT_IB_ATTR_IMMED_DATA, DAT_IB_ATTR_COUNTERS}) {
    const auto* found =
        std::find_if(first, end, [&](const auto& each) { return each.name == name; });
    ASSERT_NE(found, end) << name;
    EXPECT_STREQ(found->value, on_iwarp() && name != DAT_IB_ATTR_COUNTERS ? "FALSE" : "TRUE");
  }
}

OPTIONAL(Extension, FetchAndAddReturnsTheOldValue) {
  make_target(0x1'0000'0040);
  if (is_lacking(fetch_and_add(0x2'0000'0002))) return;
  completes(client.requests, DAT_IB_FETCH_AND_ADD, DAT_IB_DTO_FETCH_ADD, 8);
  EXPECT_EQ(word_in(client.memory), 0x1'0000'0040);
  EXPECT_EQ(word_in(target), 0x3'0000'0042);
}

OPTIONAL(Extension, CompareAndSwapSwapsOnlyOnAMatch) {
  make_target(5);
  for (const auto& [compare, after] : {std::pair(4, 5), std::pair(5, 9)}) {
    if (is_lacking(dat::extension(dat_ib_post_cmp_and_swap(client.handle, compare, 9, &local,
                                                           cookie_of(1), &remote, kNoFlags)))) {
      return;
    }
    completes(client.requests, DAT_IB_CMP_AND_SWAP, DAT_IB_DTO_CMP_SWAP, 8);
    EXPECT_EQ(word_in(client.memory), 5);
    EXPECT_EQ(word_in(target), after);
  }
}

OUR_CHOICE(Extension, AnAtomicIsCheckedLikeAnyOtherPost) {
  not_on_iwarp("there are no atomics");
  make_target(0);
  local = client.memory.local(4090, 8);
  fetch_and_add(1).gives(DAT_INVALID_PARAMETER);
  local = client.memory.local(0, 4);
  fetch_and_add(1).gives(DAT_LENGTH_ERROR);
  local = ia.new_memory(8, DAT_MEM_PRIV_LOCAL_READ_FLAG).local(0, 8);
  fetch_and_add(1).gives(DAT_PRIVILEGES_VIOLATION);
  local = ia.new_memory(8, DAT_MEM_PRIV_ALL_FLAG, ia.new_pz()).local(0, 8);
  fetch_and_add(1).gives(DAT_PROTECTION_VIOLATION);
  local = client.memory.local(0, 8);
  remote = target.remote(4, 8);
  fetch_and_add(1).gives(bad_argument(6));
  remote = target.remote(0, 8);
  const StuckSends sends(client, server);
  fetch_and_add(1).gives(DAT_INSUFFICIENT_RESOURCES);
  client.handle = Ep(ia);
  fetch_and_add(1).gives(bad_state(DAT_INVALID_STATE_EP_UNCONNECTED));
  client.handle = ia.pz;
  fetch_and_add(1).gives(bad_handle(DAT_INVALID_HANDLE_EP));
}

OPTIONAL(Extension, ImmediateDataConsumesAReceive) {
  local = client.memory.local();
  remote = server.memory.remote(128);
  server.recv(1);
  if (is_lacking(dat::extension(dat_ib_post_rdma_write_immed(client.handle, 1, &local, cookie_of(1),
                                                             &remote, 0x11223344, kNoFlags)))) {
    return;
  }
  completes(client.requests, DAT_IB_RDMA_WRITE_IMMED, DAT_IB_DTO_RDMA_WRITE_IMMED, 64);
  EXPECT_EQ(completes(server.receives, DAT_IB_RDMA_WRITE_IMMED_DATA, DAT_IB_DTO_RECV_IMMED, 64)
                .val.immed.data,
            0x11223344);
  EXPECT_EQ(server.memory.bytes(128), client.memory.bytes());
}

OPTIONAL(Extension, CountersCountAndReset) {
  exchange();
  exchange();
  EXPECT_EQ(counter(client, DCNT_EP_POST_SEND_DATA), 128);
  EXPECT_EQ(counter(server, DCNT_EP_RECV), 2);
  EXPECT_EQ(counter(ia, DCNT_IA_EP_CREATE), 1);
  EXPECT_EQ(counter(server.receives, DCNT_EVD_WAIT), 2);
  EXPECT_EQ(counter(client, DCNT_EP_POST_SEND, true), 2);
  EXPECT_EQ(counter(client, DCNT_EP_POST_SEND), 0);
}

OPTIONAL(Extension, AllCountersComeAtOnceOrInPrint) {
  exchange();
  DAT_UINT64 values[DCNT_EP_ALL_COUNTERS] = {};
  dat::extension(
      dat_extension_op(server, DAT_IB_QUERY_COUNTERS_OP, DCNT_EP_ALL_COUNTERS, values, 0));
  EXPECT_EQ(values[DCNT_EP_POST_RECV], 1);
  testing::internal::CaptureStdout();
  const DAT_RETURN status =
      dat_extension_op(server, DAT_IB_PRINT_COUNTERS_OP, DCNT_EP_ALL_COUNTERS, 0);
  EXPECT_NE(testing::internal::GetCapturedStdout(), "");
  dat::extension(status);
}

OUR_CHOICE(Extension, DatagramsAreAnUnsupportedModel) {
  const DAT_EP_ATTR attributes =
      with(&DAT_EP_ATTR::service_type, static_cast<DAT_SERVICE_TYPE>(DAT_IB_SERVICE_TYPE_UD));
  DAT_HANDLE out = nullptr;
  dat::ep_create(ia, ia.pz, nullptr, nullptr, nullptr, &attributes, &out)
      .gives(DAT_MODEL_NOT_SUPPORTED);
  dat::extension(
      dat_extension_op(client, DAT_IB_UD_SEND_OP, 0, nullptr, nullptr, cookie_of(1), kNoFlags))
      .gives(DAT_MODEL_NOT_SUPPORTED);
}

using QueryOpen = NoIa;

OPTIONAL(QueryOpen, DescribesAnIaWithoutOpeningIt) {
  DAT_HANDLE handle = nullptr;
  DAT_IA_ATTR attr{};
  DAT_PROVIDER_ATTR provider{};
  dat::extension(dat_ib_open_query(settings.ia.data(), &handle, DAT_IA_FIELD_ALL, &attr,
                                   DAT_PROVIDER_FIELD_ALL, &provider));
  EXPECT_GT(attr.max_eps, 0);
  EXPECT_EQ(provider.dapl_version_major, 2);
  dat::extension(dat_ib_close_query(handle));
}

using HighAvailability = OneIa;

OUR_CHOICE(HighAvailability, NoProviderIsRelatedUnlessItIsAdvertised) {
  if (ia.provider.ha_supported) skip("the provider offers high availability");
  DAT_BOOLEAN related = DAT_TRUE;
  dat::ia_ha_related(ia, nullptr, &related).gives(bad_argument(2));
  dat::ia_ha_related(ia, settings.ia.data(), nullptr).gives(bad_argument(3));
  dat::ia_ha_related(ia, settings.ia.data(), &related);
  EXPECT_EQ(related, DAT_FALSE);
}

}  // namespace
}  // namespace conformance
