// The handles, numbers and structure fields that are particular to DAT 2.0.
#include "front/version.h"

#include <cstring>

#include "front/calls.h"
#include "front/provider.h"

// OFA's libdat2 shows the consumer a small index for each IA. This export, which its headers omit,
// turns an index into the provider's handle and back.
extern "C" DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE from, DAT_IA_HANDLE* to);

namespace daplrxe::front {
namespace {

using core::Operation;

template <class Ours>
constexpr bool same(Ours ours, unsigned theirs) {
  return static_cast<unsigned>(ours) == theirs;
}

// One for each run of numbers in core/status.h.
static_assert(same(core::Type::kTimeoutExpired, DAT_TIMEOUT_EXPIRED >> 16));
static_assert(same(core::Type::kQualifierUnavailable, DAT_CONN_QUAL_UNAVAILABLE >> 16));
static_assert(same(core::Type::kCommNotSupported, DAT_COMM_NOT_SUPPORTED >> 16));
static_assert(same(core::Type::kNotImplemented, DAT_NOT_IMPLEMENTED >> 16));
static_assert(same(Subtype::kSecondHandle, DAT_INVALID_HANDLE2));
static_assert(same(Subtype::kFirstArgument, DAT_INVALID_ARG1));
static_assert(same(Subtype::kEpDisconnectPending, DAT_INVALID_STATE_EP_DISCPENDING));
static_assert(same(Subtype::kEvdOpen, DAT_INVALID_STATE_EVD_OPEN));
static_assert(same(Subtype::kPzInUse, DAT_INVALID_STATE_PZ_IN_USE));
static_assert(same(Subtype::kNameNotRegistered, DAT_NAME_NOT_REGISTERED));
static_assert(same(Operation::kBind, DAT_DTO_BIND_MW));
static_assert(same(Operation::kReceiveImmediate, DAT_IB_DTO_RECV_MSG_IMMED));
static_assert(same(core::Rmr::Scope::kPz, DAT_RMR_SCOPE_PZ));

DAT_IB_EXT_TYPE extension_type(Operation operation) {
  switch (operation) {
    case Operation::kWriteImmediate: return DAT_IB_RDMA_WRITE_IMMED;
    case Operation::kReceiveWriteImmediate: return DAT_IB_RDMA_WRITE_IMMED_DATA;
    case Operation::kFetchAdd: return DAT_IB_FETCH_AND_ADD;
    case Operation::kCompareSwap: return DAT_IB_CMP_AND_SWAP;
    default: return DAT_IB_RECV_IMMED_DATA;
  }
}

const char* mtu_text(ibv_mtu mtu) {
  constexpr const char* kSizes[] = {"256", "512", "1024", "2048", "4096"};
  return kSizes[std::clamp(mtu, IBV_MTU_256, IBV_MTU_4096) - IBV_MTU_256];
}

}  // namespace

uint16_t subtype_number(Subtype subtype) { return static_cast<uint16_t>(subtype); }

core::Slot* slot_of(DAT_HANDLE handle) {
  // OFA's has no wrapper for most of the later calls, so an index can reach the table as it is.
  constexpr uintptr_t kLeastPointer = 0x10000;
  if (reinterpret_cast<uintptr_t>(handle) < kLeastPointer &&
      dats_get_ia_handle(handle, &handle) != DAT_SUCCESS) {
    return nullptr;
  }
  return static_cast<core::Slot*>(handle);
}

DAT_IA_HANDLE consumer_handle(const core::Ia& ia) {
  DAT_IA_HANDLE handle = ia.handle();
  dats_get_ia_handle(handle, &handle);  // An IA that was opened past the registry has no index.
  return handle;
}

core::Segment segment_of(const DAT_RMR_TRIPLET& triplet) {
  return {triplet.virtual_address, triplet.segment_length, triplet.rmr_context};
}

void add_version_fields(DAT_EVENT& result, const core::Event& event) {
  if (event.number != core::EventNumber::kTransferDone) return;
  DAT_DTO_COMPLETION_EVENT_DATA& transfer = result.event_data.dto_completion_event_data;
  transfer.operation = static_cast<DAT_DTOS>(event.operation);
  if (event.operation < Operation::kWriteImmediate) {
    transfer.rmr_context = event.detail;
    return;
  }
  result.event_number = static_cast<DAT_EVENT_NUMBER>(DAT_IB_DTO_EVENT);
  const DAT_IB_EXTENSION_EVENT_DATA extension{
      .type = extension_type(event.operation),
      .status = transfer.status == DAT_DTO_SUCCESS ? DAT_OP_SUCCESS : DAT_IB_OP_ERR,
      .val = {{event.detail}}};
  static_assert(sizeof extension == sizeof result.event_extension_data);
  std::memcpy(result.event_extension_data, &extension, sizeof extension);
}

void add_version_fields(DAT_IA_ATTR& result) {
  result.zb_supported = DAT_FALSE;
  result.extension_supported = DAT_EXTENSION_IB;
  result.extension_version = DAT_IB_EXTENSION_VERSION;
}

void add_version_fields(DAT_PROVIDER_ATTR& result, const core::Ia& ia) {
  const verbs::Device& device = ia.device();
  const char* atomics = device.has_atomics() ? "TRUE" : "FALSE";
  auto& named = Provider::of(ia).named_attributes;
  named = {{{"DAT_IB_PROVIDER_NAME", "daplrxe"},
            {"DAT_IB_DEVICE_NAME", device.name()},
            {"DAT_IB_TRANSPORT_MTU", mtu_text(device.port_limits().active_mtu)},
            {"DAT_IB_RDMA_READ", "TRUE"},
            {"DAT_EXTENSION_INTERFACE", "TRUE"},
            {DAT_IB_ATTR_FETCH_AND_ADD, atomics},
            {DAT_IB_ATTR_CMP_AND_SWAP, atomics},
            {DAT_IB_ATTR_IMMED_DATA, device.is_iwarp() ? "FALSE" : "TRUE"},
            {DAT_IB_ATTR_COUNTERS, "TRUE"}}};
  result.num_provider_specific_attr = static_cast<DAT_COUNT>(named.size());
  result.provider_specific_attr = named.data();
  result.rmr_scope_supported =
      device.has_windows(IBV_MW_TYPE_2) ? DAT_RMR_SCOPE_ANY : DAT_RMR_SCOPE_PZ;
}

void add_version_fields(DAT_CNO_PARAM& result, const core::Cno& cno) {
  if (const std::optional<int> fd = cno.descriptor()) {
    result.proxy_type = DAT_PROXY_TYPE_FD;
    result.proxy.fd = *fd;
  } else if (cno.has_proxy()) {
    result.proxy_type = DAT_PROXY_TYPE_AGENT;
    result.proxy.agent = {cno.agent().data, cno.agent().function};
  }
}

void add_version_fields(DAT_EP_PARAM& result) {
  result.comm = {result.local_ia_address_ptr->sa_family, SOCK_STREAM, IPPROTO_TCP};
}

void add_version_fields(DAT_RMR_PARAM& result, const core::Rmr& rmr) {
  result.rmr_scope = static_cast<DAT_RMR_SCOPE>(rmr.scope());
}

}  // namespace daplrxe::front
