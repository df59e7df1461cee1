// The commands that open a device and describe it.
#include <endian.h>

#include "device/uabi/descriptors.h"
#include "device/uabi/port_facts.h"
#include "device/uabi/uverbs.h"

namespace fabric::uabi {
namespace {

constexpr std::uint32_t kFlagsThatSimHas =
    IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID |
    IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_SRQ_RESIZE | IBV_DEVICE_MEM_WINDOW |
    IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;

ib_uverbs_query_device_resp describe_device(Context& context) {
  const board::Adapter& adapter = context.engine().adapter();
  const std::uint64_t attachments =
      std::uint64_t{adapter.max_mcast_grp} * adapter.max_mcast_qp_attach;
  const std::uint64_t guid =
      htobe64(link::guid_of(context.engine().run().node(), context.device()));
  return {.fw_ver = std::uint64_t{1} << 32,
          .node_guid = guid,
          .sys_image_guid = guid,
          .max_mr_size = adapter.max_mr_size,
          .page_size_cap = 0xfffff000,
          .vendor_id = adapter.vendor_id,
          .vendor_part_id = adapter.vendor_part_id,
          .max_qp = adapter.max_qp,
          .max_qp_wr = adapter.max_qp_wr,
          .device_cap_flags = adapter.device_cap_flags & kFlagsThatSimHas,
          .max_sge = adapter.max_sge,
          .max_sge_rd = adapter.max_sge_rd,
          .max_cq = adapter.max_cq,
          .max_cqe = adapter.max_cqe,
          .max_mr = adapter.max_mr,
          .max_pd = adapter.max_pd,
          .max_qp_rd_atom = adapter.max_qp_rd_atom,
          .max_res_rd_atom = adapter.max_qp_rd_atom * adapter.max_qp,
          .max_qp_init_rd_atom = adapter.max_qp_init_rd_atom,
          .atomic_cap = adapter.atomic_cap,
          .max_mw = adapter.max_mw,
          .max_mcast_grp = adapter.max_mcast_grp,
          .max_mcast_qp_attach = adapter.max_mcast_qp_attach,
          .max_total_mcast_qp_attach =
              static_cast<std::uint32_t>(std::min<std::uint64_t>(attachments, INT32_MAX)),
          .max_ah = adapter.max_ah,
          .max_srq = adapter.max_srq,
          .max_srq_wr = adapter.max_srq_wr,
          .max_srq_sge = adapter.max_srq_sge,
          .max_pkeys = static_cast<std::uint16_t>(adapter.pkey_tbl_len),
          .local_ca_ack_delay = 15,
          .phys_port_cnt = 1};
}

}  // namespace

void get_context(Context& context, const ib_uverbs_get_context& /*request*/, Reply& reply) {
  ib_uverbs_get_context_resp response{.num_comp_vectors =
                                          context.engine().adapter().num_comp_vectors};
  reply.core(response);  // Once beforehand, so that a bad command leaves no descriptor behind.
  response.async_fd = context.open_async_file();
  reply.core(response);
}

void query_device(Context& context, const ib_uverbs_query_device& /*request*/, Reply& reply) {
  reply.core(describe_device(context));
}

void query_device_extended(Context& context, const ib_uverbs_ex_query_device& request,
                           Reply& reply) {
  require(request.comp_mask == 0);
  ib_uverbs_ex_query_device_resp response{.base = describe_device(context)};
  response.device_cap_flags_ex = response.base.device_cap_flags;
  response.response_length = reply.fitting(response);
  reply.core(response, offsetof(ib_uverbs_ex_query_device_resp, odp_caps));
}

void query_port(Context& context, const ib_uverbs_query_port& request, Reply& reply) {
  constexpr std::uint8_t kFourLanes = 2;
  constexpr std::uint8_t kEdr = 32;  // 25 Gb/s a lane
  constexpr std::uint8_t kLinkUp = 5;
  within("the port's number", request.port_num, 1, 1);
  const board::Adapter& adapter = context.engine().adapter();
  const PortFacts facts = facts_of(context.engine().run(), context.device());
  ib_uverbs_query_port_resp port{
      .port_cap_flags = facts.capabilities,
      .max_msg_sz = adapter.max_msg_sz,
      .gid_tbl_len = adapter.gid_tbl_len,
      .pkey_tbl_len = static_cast<std::uint16_t>(adapter.pkey_tbl_len),
      .state = IBV_PORT_ACTIVE,
      .max_mtu = static_cast<std::uint8_t>(engine::mtu_code(adapter.max_mtu)),
      .active_mtu = static_cast<std::uint8_t>(engine::mtu_code(adapter.active_mtu)),
      .max_vl_num = 1,
      .active_width = kFourLanes,
      .active_speed = kEdr,
      .phys_state = kLinkUp,
      .link_layer = IBV_LINK_LAYER_ETHERNET};
  if (adapter.kind().has_lids) {
    port.link_layer = IBV_LINK_LAYER_INFINIBAND;
    port.lid = facts.lid;
    port.sm_lid = facts.manager_lid;
    port.subnet_timeout = 18;
  } else if (!adapter.kind().over_tcp) {
    port.flags = IBV_QPF_GRH_REQUIRED;
  }
  reply.core(port);
}

}  // namespace fabric::uabi
