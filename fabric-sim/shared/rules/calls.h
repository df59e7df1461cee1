// The calls that `call=` can name.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace fabric::rules {

// Sorted, so that `call=ibv_create_*` is a range. A call's extended and versioned forms go by its
// plain name. "malloc" stands for any allocation that a DAT provider makes.
// clang-format off
inline constexpr auto kCallNames = std::to_array<std::string_view>({
    "dat_cno_create", "dat_cno_fd_create", "dat_cno_free", "dat_cno_modify_agent", "dat_cno_query",
    "dat_cno_trigger", "dat_cno_wait", "dat_cr_accept", "dat_cr_handoff", "dat_cr_query",
    "dat_cr_reject", "dat_csp_create", "dat_csp_free", "dat_csp_query", "dat_ep_common_connect",
    "dat_ep_connect", "dat_ep_create", "dat_ep_create_with_srq", "dat_ep_disconnect",
    "dat_ep_dup_connect", "dat_ep_free", "dat_ep_get_status", "dat_ep_modify",
    "dat_ep_post_rdma_read", "dat_ep_post_rdma_read_to_rmr", "dat_ep_post_rdma_write",
    "dat_ep_post_recv", "dat_ep_post_send", "dat_ep_post_send_with_invalidate", "dat_ep_query",
    "dat_ep_recv_query", "dat_ep_reset", "dat_ep_set_watermark", "dat_evd_clear_unwaitable",
    "dat_evd_create", "dat_evd_dequeue", "dat_evd_disable", "dat_evd_enable", "dat_evd_free",
    "dat_evd_modify_cno", "dat_evd_post_se", "dat_evd_query", "dat_evd_resize",
    "dat_evd_set_unwaitable", "dat_evd_wait", "dat_extension_op", "dat_get_consumer_context",
    "dat_get_handle_type", "dat_ia_close", "dat_ia_open", "dat_ia_query", "dat_lmr_create",
    "dat_lmr_free", "dat_lmr_query", "dat_lmr_sync_rdma_read", "dat_lmr_sync_rdma_write",
    "dat_psp_create", "dat_psp_create_any", "dat_psp_free", "dat_psp_query", "dat_pz_create",
    "dat_pz_free", "dat_pz_query", "dat_rmr_bind", "dat_rmr_create", "dat_rmr_create_for_ep",
    "dat_rmr_free", "dat_rmr_query", "dat_rsp_create", "dat_rsp_free", "dat_rsp_query",
    "dat_set_consumer_context", "dat_srq_create", "dat_srq_free", "dat_srq_post_recv",
    "dat_srq_query", "dat_srq_resize", "dat_srq_set_lw",
    "ibv_alloc_mw", "ibv_alloc_pd", "ibv_attach_mcast", "ibv_bind_mw",
    "ibv_close_device", "ibv_create_ah", "ibv_create_comp_channel", "ibv_create_cq",
    "ibv_create_qp", "ibv_create_srq", "ibv_dealloc_mw", "ibv_dealloc_pd", "ibv_dereg_mr",
    "ibv_destroy_ah", "ibv_destroy_comp_channel", "ibv_destroy_cq", "ibv_destroy_qp",
    "ibv_destroy_srq", "ibv_detach_mcast", "ibv_get_async_event", "ibv_get_cq_event",
    "ibv_get_device_list", "ibv_modify_qp", "ibv_modify_srq", "ibv_open_device", "ibv_poll_cq",
    "ibv_post_recv", "ibv_post_send", "ibv_post_srq_recv", "ibv_query_device", "ibv_query_gid",
    "ibv_query_pkey", "ibv_query_port", "ibv_query_qp", "ibv_query_srq", "ibv_reg_mr",
    "ibv_req_notify_cq", "ibv_rereg_mr", "ibv_resize_cq", "malloc", "rdma_accept", "rdma_bind_addr",
    "rdma_connect", "rdma_create_ep", "rdma_create_event_channel", "rdma_create_id",
    "rdma_create_qp", "rdma_create_srq", "rdma_destroy_id", "rdma_disconnect", "rdma_establish",
    "rdma_get_cm_event", "rdma_get_devices", "rdma_get_request", "rdma_getaddrinfo",
    "rdma_init_qp_attr", "rdma_join_multicast", "rdma_leave_multicast", "rdma_listen",
    "rdma_migrate_id", "rdma_notify", "rdma_reject", "rdma_resolve_addr", "rdma_resolve_route",
    "rdma_set_option",
});
// clang-format on
static_assert(std::is_sorted(kCallNames.begin(), kCallNames.end()));

// A place in kCallNames, from 1.
enum class Call : std::uint16_t { kNone };

// A name that is not in the table does not compile.
consteval Call call_named(std::string_view name) {
  for (std::size_t i = 0;; ++i) {
    if (kCallNames.at(i) == name) return static_cast<Call>(i + 1);
  }
}

constexpr std::string_view name_of(Call call) {
  return call == Call::kNone ? std::string_view() : kCallNames[static_cast<std::size_t>(call) - 1];
}

constexpr bool is_dat(Call call) { return name_of(call).starts_with("dat_"); }

}  // namespace fabric::rules
