// The commands that open a device and describe it.
#include <endian.h>

#include "device/uabi/descriptors.h"
#include "device/uabi/sysfs.h"
#include "device/uabi/uverbs.h"

namespace fabric::uabi {
namespace {

ib_uverbs_query_device_resp describe_device(Context& context) {
  using engine::Profile;
  const Profile& profile = context.engine().profile();
  const std::uint64_t guid =
      htobe64(link::guid_of(context.engine().run().node(), context.device()));
  return {.fw_ver = std::uint64_t{1} << 32,
          .node_guid = guid,
          .sys_image_guid = guid,
          .max_mr_size = ~std::uint64_t{0},
          .page_size_cap = 0xfffff000,
          .vendor_id = 0xffffff,  // Soft-RoCE's
          .max_qp = link::kQpsPerProcess,
          .max_qp_wr = profile.max_qp_wr,
          .device_cap_flags = IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_PORT_ACTIVE_EVENT |
                              IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN |
                              IBV_DEVICE_SRQ_RESIZE | IBV_DEVICE_MEM_WINDOW |
                              IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_MEM_WINDOW_TYPE_2B,
          .max_sge = profile.max_sge,
          .max_sge_rd = profile.max_sge,
          .max_cq = Profile::kMaxObjects,
          .max_cqe = profile.max_cqe,
          .max_mr = Profile::kMaxObjects,
          .max_pd = Profile::kMaxObjects,
          .max_qp_rd_atom = transport::kMaxReadsInFlight,
          .max_res_rd_atom = transport::kMaxReadsInFlight * link::kQpsPerProcess,
          .max_qp_init_rd_atom = transport::kMaxReadsInFlight,
          .atomic_cap = IBV_ATOMIC_HCA,
          .max_mw = Profile::kMaxObjects,
          .max_mcast_grp = Profile::kMaxMulticastGroups,
          .max_mcast_qp_attach = Profile::kMaxQpsPerGroup,
          .max_total_mcast_qp_attach = Profile::kMaxMulticastGroups * Profile::kMaxQpsPerGroup,
          .max_ah = Profile::kMaxObjects,
          .max_srq = Profile::kMaxObjects,
          .max_srq_wr = profile.max_qp_wr,
          .max_srq_sge = profile.max_sge,
          .max_pkeys = 1,
          .local_ca_ack_delay = 15,
          .phys_port_cnt = 1};
}

}  // namespace

void get_context(Context& context, const ib_uverbs_get_context& /*request*/, Reply& reply) {
  ib_uverbs_get_context_resp response{.num_comp_vectors = 1};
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

void query_port(Context& /*context*/, const ib_uverbs_query_port& request, Reply& reply) {
  constexpr std::uint8_t kFourLanes = 2;
  constexpr std::uint8_t kEdr = 32;  // 25 Gb/s a lane
  constexpr std::uint8_t kLinkUp = 5;
  require(request.port_num == 1);
  reply.core(ib_uverbs_query_port_resp{.port_cap_flags = IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS,
                                       .max_msg_sz = transport::kMaxMessageSize,
                                       .gid_tbl_len = kGidTableSize,
                                       .pkey_tbl_len = 1,
                                       .state = IBV_PORT_ACTIVE,
                                       .max_mtu = IBV_MTU_4096,
                                       .active_mtu = IBV_MTU_4096,
                                       .max_vl_num = 1,
                                       .active_width = kFourLanes,
                                       .active_speed = kEdr,
                                       .phys_state = kLinkUp,
                                       .link_layer = IBV_LINK_LAYER_ETHERNET,
                                       .flags = IBV_QPF_GRH_REQUIRED});
}

}  // namespace fabric::uabi
