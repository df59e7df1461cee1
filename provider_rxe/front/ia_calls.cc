// dat_ia_query, dat_ia_close, and the calls that take any handle.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <limits>

#include "front/calls.h"
#include "front/provider.h"
#include "front/version.h"

namespace daplrxe::front {
namespace {

// A 64-bit size, for a field that has 32 bits in DAT 2.0.
template <class T>
void set_capped(T& field, uint64_t value) {
  field = static_cast<T>(std::min<uint64_t>(value, std::numeric_limits<T>::max()));
}

void describe_adapter(core::Ia& ia, DAT_IA_ATTR& result) {
  const ibv_device_attr& device = ia.device().limits();
  const core::Limits& limits = ia.limits();
  result = {};
  std::snprintf(result.adapter_name, sizeof result.adapter_name, "%s", ia.device().name());
  std::snprintf(result.vendor_name, sizeof result.vendor_name, "%#x", device.vendor_id);
  result.hardware_version_major = device.hw_ver;
  std::sscanf(device.fw_ver, "%9u.%9u", &result.firmware_version_major,
              &result.firmware_version_minor);
  result.ia_address_ptr = ia.location().address.get();
  result.max_eps = device.max_qp;
  result.max_dto_per_ep = limits.sure_transfers;
  result.max_rdma_read_per_ep_in = limits.reads_in;
  result.max_rdma_read_per_ep_out = limits.reads_out;
  result.max_evds = INT32_MAX;  // An EVD takes nothing of the device.
  result.max_evd_qlen = core::Evd::kMaxLength;
  result.max_iov_segments_per_dto = limits.segments;
  result.max_lmrs = device.max_mr;
  set_capped(result.max_lmr_block_size, device.max_mr_size);
  result.max_lmr_virtual_address = UINTPTR_MAX;
  result.max_pzs = device.max_pd;
  result.max_message_size = limits.message_size;
  result.max_rdma_size = limits.message_size;
  result.max_rmrs = ia.device().has_windows(IBV_MW_TYPE_1) ? device.max_mw : 0;
  result.max_rmr_target_address = UINTPTR_MAX;
  result.max_srqs = device.max_srq;
  result.max_ep_per_srq = device.max_qp;
  result.max_recv_per_srq = limits.shared_receives;
  result.max_iov_segments_per_rdma_read = limits.read_segments;
  result.max_iov_segments_per_rdma_write = limits.segments;
  result.max_rdma_read_in = device.max_res_rd_atom;
  set_capped(result.max_rdma_read_out, int64_t{device.max_qp} * limits.reads_out);
  result.max_rdma_read_per_ep_in_guaranteed =
      boolean(device.max_res_rd_atom >= int64_t{device.max_qp} * limits.reads_in);
  result.max_rdma_read_per_ep_out_guaranteed = DAT_TRUE;
  add_version_fields(result);
}

void describe_provider(const core::Ia& ia, DAT_PROVIDER_ATTR* destination) {
  using namespace core::flag;
  const DAT_PROVIDER_INFO& info = Provider::of(ia).info;
  DAT_PROVIDER_ATTR result{
      .provider_name = "daplrxe",
      .provider_version_major = DAPLRXE_VERSION_MAJOR,
      .provider_version_minor = DAPLRXE_VERSION_MINOR,
      // The registry finds the entry to close by these two and by is_thread_safe.
      .dapl_version_major = info.dapl_version_major,
      .dapl_version_minor = info.dapl_version_minor,
      .lmr_mem_types_supported =
          static_cast<DAT_MEM_TYPE>(DAT_MEM_TYPE_LMR | DAT_MEM_TYPE_SHARED_VIRTUAL),
      .iov_ownership_on_return = DAT_IOV_CONSUMER,
      .dat_qos_supported = DAT_QOS_BEST_EFFORT,
      .completion_flags_supported = static_cast<DAT_COMPLETION_FLAGS>(
          kSuppress | kSolicited | kUnsignalled | kFence | kThreshold),
      .is_thread_safe = info.is_thread_safe,
      .max_private_data_size = core::private_data::kMaxSize,
      .supports_multipath = DAT_FALSE,
      .ep_creator = DAT_PSP_CREATES_EP_IFASKED,
      .pz_support = DAT_PZ_UNIQUE,
      .optimal_buffer_alignment = 64,
      .srq_supported = boolean(ia.device().limits().max_srq > 0),
      .srq_watermarks_supported = 0x111,  // Low, soft and hard.
      .srq_ep_pz_difference_supported = DAT_FALSE,
      .srq_info_supported = 0x11,      // Available and outstanding.
      .ep_recv_info_supported = 0x11,  // Count and span.
      .lmr_sync_req = DAT_FALSE,
      .dto_async_return_guaranteed = DAT_FALSE,
      .rdma_write_for_rdma_read_req = boolean(ia.device().is_iwarp()),
  };
  add_version_fields(result, ia);
  for (auto& row : result.evd_stream_merging_supported) std::ranges::fill(row, DAT_TRUE);
  *destination = result;
}

DAT_RETURN set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context) {
  return with<Object>(handle, std::nullopt,
                      [&](Object& object) { object.consumer_context = context.as_64; });
}

DAT_RETURN get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT* context) {
  return with<Object>(handle, std::nullopt, [&](Object& object) {
    if (context == nullptr) throw bad_argument(2);
    context->as_64 = object.consumer_context;
  });
}

DAT_RETURN get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE* type) {
  // In the order of Kind.
  static constexpr DAT_HANDLE_TYPE kTypes[] = {
      DAT_HANDLE_TYPE_CR,  DAT_HANDLE_TYPE_PSP, DAT_HANDLE_TYPE_RSP, kCspHandleType,
      DAT_HANDLE_TYPE_EP,  DAT_HANDLE_TYPE_SRQ, DAT_HANDLE_TYPE_RMR, DAT_HANDLE_TYPE_LMR,
      DAT_HANDLE_TYPE_EVD, DAT_HANDLE_TYPE_CNO, DAT_HANDLE_TYPE_PZ,  DAT_HANDLE_TYPE_IA};
  return with<Object>(handle, std::nullopt, [&](Object& object) {
    if (type == nullptr) throw bad_argument(2);
    *type = kTypes[static_cast<size_t>(object.kind())];
  });
}

}  // namespace

DAT_RETURN ia_query(DAT_IA_HANDLE handle, DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask,
                    DAT_IA_ATTR* ia_attributes, DAT_PROVIDER_ATTR_MASK provider_mask,
                    DAT_PROVIDER_ATTR* provider_attributes) {
  return with<core::Ia>(handle, [&](core::Ia& ia) {
    if ((ia_mask & ~DAT_IA_FIELD_ALL) != 0) throw bad_argument(3);
    if (ia_mask != 0 && ia_attributes == nullptr) throw bad_argument(4);
    if ((provider_mask & ~DAT_PROVIDER_FIELD_ALL) != 0) throw bad_argument(5);
    if (provider_mask != 0 && provider_attributes == nullptr) throw bad_argument(6);
    set_if_wanted(async_evd, ia.async_evd() ? ia.async_evd()->handle() : DAT_EVD_OUT_OF_SCOPE);
    if (ia_mask != 0) describe_adapter(ia, *ia_attributes);
    if (provider_mask != 0) describe_provider(ia, provider_attributes);
  });
}

DAT_RETURN ia_close(DAT_IA_HANDLE handle, DAT_CLOSE_FLAGS flags) {
  return with<core::Ia>(handle,
                        [&](core::Ia& ia, Lock& lock) { ia.close(lock, is_graceful(flags)); });
}

void add_ia_calls(DAT_PROVIDER& table) {
  table.ia_query_func = ia_query;
  table.ia_close_func = ia_close;
  table.set_consumer_context_func = set_consumer_context;
  table.get_consumer_context_func = get_consumer_context;
  table.get_handle_type_func = get_handle_type;
}

}  // namespace daplrxe::front
