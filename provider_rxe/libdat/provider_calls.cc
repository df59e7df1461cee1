// The exported calls that a provider answers, and that are alike in both versions. Each checks its
// first handle, then goes through the table that the handle points to.
#include "libdat/registry.h"

using daplrxe::libdat::dispatch;

DAT_RETURN dat_ia_query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask,
                        DAT_IA_ATTR* ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
                        DAT_PROVIDER_ATTR* provider_attr) {
  return dispatch<DAT_INVALID_HANDLE_IA>(&DAT_PROVIDER::ia_query_func, ia, async_evd, ia_mask,
                                         ia_attr, provider_mask, provider_attr);
}

DAT_RETURN dat_get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE* type) {
  return dispatch<DAT_INVALID_HANDLE1>(&DAT_PROVIDER::get_handle_type_func, handle, type);
}

DAT_RETURN dat_set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context) {
  return dispatch<DAT_INVALID_HANDLE1>(&DAT_PROVIDER::set_consumer_context_func, handle, context);
}

DAT_RETURN dat_get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT* context) {
  return dispatch<DAT_INVALID_HANDLE1>(&DAT_PROVIDER::get_consumer_context_func, handle, context);
}

DAT_RETURN dat_pz_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE* pz) {
  return dispatch<DAT_INVALID_HANDLE_IA>(&DAT_PROVIDER::pz_create_func, ia, pz);
}

DAT_RETURN dat_pz_query(DAT_PZ_HANDLE pz, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM* param) {
  return dispatch<DAT_INVALID_HANDLE_PZ>(&DAT_PROVIDER::pz_query_func, pz, mask, param);
}

DAT_RETURN dat_pz_free(DAT_PZ_HANDLE pz) {
  return dispatch<DAT_INVALID_HANDLE_PZ>(&DAT_PROVIDER::pz_free_func, pz);
}

DAT_RETURN dat_lmr_query(DAT_LMR_HANDLE lmr, DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM* param) {
  return dispatch<DAT_INVALID_HANDLE_LMR>(&DAT_PROVIDER::lmr_query_func, lmr, mask, param);
}

DAT_RETURN dat_lmr_free(DAT_LMR_HANDLE lmr) {
  return dispatch<DAT_INVALID_HANDLE_LMR>(&DAT_PROVIDER::lmr_free_func, lmr);
}

DAT_RETURN dat_lmr_sync_rdma_read(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                  DAT_VLEN count) {
  return dispatch<DAT_INVALID_HANDLE_IA>(&DAT_PROVIDER::lmr_sync_rdma_read_func, ia, segments,
                                         count);
}

DAT_RETURN dat_lmr_sync_rdma_write(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                   DAT_VLEN count) {
  return dispatch<DAT_INVALID_HANDLE_IA>(&DAT_PROVIDER::lmr_sync_rdma_write_func, ia, segments,
                                         count);
}

DAT_RETURN dat_rmr_create(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr) {
  return dispatch<DAT_INVALID_HANDLE_PZ>(&DAT_PROVIDER::rmr_create_func, pz, rmr);
}

DAT_RETURN dat_rmr_query(DAT_RMR_HANDLE rmr, DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM* param) {
  return dispatch<DAT_INVALID_HANDLE_RMR>(&DAT_PROVIDER::rmr_query_func, rmr, mask, param);
}

DAT_RETURN dat_rmr_free(DAT_RMR_HANDLE rmr) {
  return dispatch<DAT_INVALID_HANDLE_RMR>(&DAT_PROVIDER::rmr_free_func, rmr);
}

DAT_RETURN dat_evd_create(DAT_IA_HANDLE ia, DAT_COUNT min_qlen, DAT_CNO_HANDLE cno,
                          DAT_EVD_FLAGS streams, DAT_EVD_HANDLE* evd) {
  return dispatch<DAT_INVALID_HANDLE_IA>(&DAT_PROVIDER::evd_create_func, ia, min_qlen, cno, streams,
                                         evd);
}

DAT_RETURN dat_evd_query(DAT_EVD_HANDLE evd, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM* param) {
  return dispatch<DAT_INVALID_HANDLE_EVD_REQUEST>(&DAT_PROVIDER::evd_query_func, evd, mask, param);
}

DAT_RETURN dat_evd_resize(DAT_EVD_HANDLE evd, DAT_COUNT min_qlen) {
  return dispatch<DAT_INVALID_HANDLE_EVD_REQUEST>(&DAT_PROVIDER::evd_resize_func, evd, min_qlen);
}

DAT_RETURN dat_evd_free(DAT_EVD_HANDLE evd) {
  return dispatch<DAT_INVALID_HANDLE_EVD_REQUEST>(&DAT_PROVIDER::evd_free_func, evd);
}

DAT_RETURN dat_evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold,
                        DAT_EVENT* event, DAT_COUNT* remaining) {
  return dispatch<DAT_INVALID_HANDLE_EVD_REQUEST>(&DAT_PROVIDER::evd_wait_func, evd, timeout,
                                                  threshold, event, remaining);
}

DAT_RETURN dat_evd_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* event) {
  return dispatch<DAT_INVALID_HANDLE_EVD_REQUEST>(&DAT_PROVIDER::evd_dequeue_func, evd, event);
}

DAT_RETURN dat_evd_post_se(DAT_EVD_HANDLE evd, const DAT_EVENT* event) {
  return dispatch<DAT_INVALID_HANDLE_EVD_REQUEST>(&DAT_PROVIDER::evd_post_se_func, evd, event);
}

DAT_RETURN dat_evd_set_unwaitable(DAT_EVD_HANDLE evd) {
  return dispatch<DAT_INVALID_HANDLE_EVD_REQUEST>(&DAT_PROVIDER::evd_set_unwaitable_func, evd);
}

DAT_RETURN dat_evd_clear_unwaitable(DAT_EVD_HANDLE evd) {
  return dispatch<DAT_INVALID_HANDLE_EVD_REQUEST>(&DAT_PROVIDER::evd_clear_unwaitable_func, evd);
}

DAT_RETURN dat_evd_modify_cno(DAT_EVD_HANDLE evd, DAT_CNO_HANDLE cno) {
  return dispatch<DAT_INVALID_HANDLE_EVD_REQUEST>(&DAT_PROVIDER::evd_modify_cno_func, evd, cno);
}

DAT_RETURN dat_evd_enable(DAT_EVD_HANDLE evd) {
  return dispatch<DAT_INVALID_HANDLE_EVD_REQUEST>(&DAT_PROVIDER::evd_enable_func, evd);
}

DAT_RETURN dat_evd_disable(DAT_EVD_HANDLE evd) {
  return dispatch<DAT_INVALID_HANDLE_EVD_REQUEST>(&DAT_PROVIDER::evd_disable_func, evd);
}

DAT_RETURN dat_cno_create(DAT_IA_HANDLE ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE* cno) {
  return dispatch<DAT_INVALID_HANDLE_IA>(&DAT_PROVIDER::cno_create_func, ia, agent, cno);
}

DAT_RETURN dat_cno_modify_agent(DAT_CNO_HANDLE cno, DAT_OS_WAIT_PROXY_AGENT agent) {
  return dispatch<DAT_INVALID_HANDLE_CNO>(&DAT_PROVIDER::cno_modify_agent_func, cno, agent);
}

DAT_RETURN dat_cno_query(DAT_CNO_HANDLE cno, DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM* param) {
  return dispatch<DAT_INVALID_HANDLE_CNO>(&DAT_PROVIDER::cno_query_func, cno, mask, param);
}

DAT_RETURN dat_cno_free(DAT_CNO_HANDLE cno) {
  return dispatch<DAT_INVALID_HANDLE_CNO>(&DAT_PROVIDER::cno_free_func, cno);
}

DAT_RETURN dat_cno_wait(DAT_CNO_HANDLE cno, DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd) {
  return dispatch<DAT_INVALID_HANDLE_CNO>(&DAT_PROVIDER::cno_wait_func, cno, timeout, evd);
}

DAT_RETURN dat_ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
                         DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                         const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* ep) {
  return dispatch<DAT_INVALID_HANDLE_IA>(&DAT_PROVIDER::ep_create_func, ia, pz, recv_evd,
                                         request_evd, connect_evd, attributes, ep);
}

DAT_RETURN dat_ep_create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
                                  DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                                  DAT_SRQ_HANDLE srq, const DAT_EP_ATTR* attributes,
                                  DAT_EP_HANDLE* ep) {
  return dispatch<DAT_INVALID_HANDLE_IA>(&DAT_PROVIDER::ep_create_with_srq_func, ia, pz, recv_evd,
                                         request_evd, connect_evd, srq, attributes, ep);
}

DAT_RETURN dat_ep_query(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, DAT_EP_PARAM* param) {
  return dispatch<DAT_INVALID_HANDLE_EP>(&DAT_PROVIDER::ep_query_func, ep, mask, param);
}

DAT_RETURN dat_ep_modify(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* param) {
  return dispatch<DAT_INVALID_HANDLE_EP>(&DAT_PROVIDER::ep_modify_func, ep, mask, param);
}

DAT_RETURN dat_ep_get_status(DAT_EP_HANDLE ep, DAT_EP_STATE* state, DAT_BOOLEAN* recv_idle,
                             DAT_BOOLEAN* request_idle) {
  return dispatch<DAT_INVALID_HANDLE_EP>(&DAT_PROVIDER::ep_get_status_func, ep, state, recv_idle,
                                         request_idle);
}

DAT_RETURN dat_ep_free(DAT_EP_HANDLE ep) {
  return dispatch<DAT_INVALID_HANDLE_EP>(&DAT_PROVIDER::ep_free_func, ep);
}

DAT_RETURN dat_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
  return dispatch<DAT_INVALID_HANDLE_EP>(&DAT_PROVIDER::ep_post_send_func, ep, count, segments,
                                         cookie, flags);
}

DAT_RETURN dat_ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
  return dispatch<DAT_INVALID_HANDLE_EP>(&DAT_PROVIDER::ep_post_recv_func, ep, count, segments,
                                         cookie, flags);
}

DAT_RETURN dat_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                 DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                 DAT_COMPLETION_FLAGS flags) {
  return dispatch<DAT_INVALID_HANDLE_EP>(&DAT_PROVIDER::ep_post_rdma_read_func, ep, count, segments,
                                         cookie, remote, flags);
}

DAT_RETURN dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                  DAT_COMPLETION_FLAGS flags) {
  return dispatch<DAT_INVALID_HANDLE_EP>(&DAT_PROVIDER::ep_post_rdma_write_func, ep, count,
                                         segments, cookie, remote, flags);
}

DAT_RETURN dat_ep_set_watermark(DAT_EP_HANDLE ep, DAT_COUNT soft, DAT_COUNT hard) {
  return dispatch<DAT_INVALID_HANDLE_EP>(&DAT_PROVIDER::ep_set_watermark_func, ep, soft, hard);
}

DAT_RETURN dat_ep_recv_query(DAT_EP_HANDLE ep, DAT_COUNT* buffers, DAT_COUNT* span) {
  return dispatch<DAT_INVALID_HANDLE_EP>(&DAT_PROVIDER::ep_recv_query_func, ep, buffers, span);
}

DAT_RETURN dat_srq_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR* attributes,
                          DAT_SRQ_HANDLE* srq) {
  return dispatch<DAT_INVALID_HANDLE_IA>(&DAT_PROVIDER::srq_create_func, ia, pz, attributes, srq);
}

DAT_RETURN dat_srq_query(DAT_SRQ_HANDLE srq, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM* param) {
  return dispatch<DAT_INVALID_HANDLE_SRQ>(&DAT_PROVIDER::srq_query_func, srq, mask, param);
}

DAT_RETURN dat_srq_resize(DAT_SRQ_HANDLE srq, DAT_COUNT max_recv_dtos) {
  return dispatch<DAT_INVALID_HANDLE_SRQ>(&DAT_PROVIDER::srq_resize_func, srq, max_recv_dtos);
}

DAT_RETURN dat_srq_post_recv(DAT_SRQ_HANDLE srq, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                             DAT_DTO_COOKIE cookie) {
  return dispatch<DAT_INVALID_HANDLE_SRQ>(&DAT_PROVIDER::srq_post_recv_func, srq, count, segments,
                                          cookie);
}

DAT_RETURN dat_srq_free(DAT_SRQ_HANDLE srq) {
  return dispatch<DAT_INVALID_HANDLE_SRQ>(&DAT_PROVIDER::srq_free_func, srq);
}

DAT_RETURN dat_srq_set_lw(DAT_SRQ_HANDLE srq, DAT_COUNT low_watermark) {
  return dispatch<DAT_INVALID_HANDLE_SRQ>(&DAT_PROVIDER::srq_set_lw_func, srq, low_watermark);
}

DAT_RETURN dat_ep_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL qualifier,
                          DAT_TIMEOUT timeout, DAT_COUNT private_data_size, DAT_PVOID private_data,
                          DAT_QOS qos, DAT_CONNECT_FLAGS flags) {
  return dispatch<DAT_INVALID_HANDLE_EP>(&DAT_PROVIDER::ep_connect_func, ep, address, qualifier,
                                         timeout, private_data_size, private_data, qos, flags);
}

DAT_RETURN dat_ep_dup_connect(DAT_EP_HANDLE ep, DAT_EP_HANDLE connected, DAT_TIMEOUT timeout,
                              DAT_COUNT private_data_size, DAT_PVOID private_data, DAT_QOS qos) {
  return dispatch<DAT_INVALID_HANDLE_EP>(&DAT_PROVIDER::ep_dup_connect_func, ep, connected, timeout,
                                         private_data_size, private_data, qos);
}

DAT_RETURN dat_ep_disconnect(DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags) {
  return dispatch<DAT_INVALID_HANDLE_EP>(&DAT_PROVIDER::ep_disconnect_func, ep, flags);
}

DAT_RETURN dat_ep_reset(DAT_EP_HANDLE ep) {
  return dispatch<DAT_INVALID_HANDLE_EP>(&DAT_PROVIDER::ep_reset_func, ep);
}

DAT_RETURN dat_psp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd,
                          DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp) {
  return dispatch<DAT_INVALID_HANDLE_IA>(&DAT_PROVIDER::psp_create_func, ia, qualifier, evd, flags,
                                         psp);
}

DAT_RETURN dat_psp_create_any(DAT_IA_HANDLE ia, DAT_CONN_QUAL* chosen, DAT_EVD_HANDLE evd,
                              DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp) {
  return dispatch<DAT_INVALID_HANDLE_IA>(&DAT_PROVIDER::psp_create_any_func, ia, chosen, evd, flags,
                                         psp);
}

DAT_RETURN dat_psp_query(DAT_PSP_HANDLE psp, DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM* param) {
  return dispatch<DAT_INVALID_HANDLE_PSP>(&DAT_PROVIDER::psp_query_func, psp, mask, param);
}

DAT_RETURN dat_psp_free(DAT_PSP_HANDLE psp) {
  return dispatch<DAT_INVALID_HANDLE_PSP>(&DAT_PROVIDER::psp_free_func, psp);
}

DAT_RETURN dat_rsp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep,
                          DAT_EVD_HANDLE evd, DAT_RSP_HANDLE* rsp) {
  return dispatch<DAT_INVALID_HANDLE_IA>(&DAT_PROVIDER::rsp_create_func, ia, qualifier, ep, evd,
                                         rsp);
}

DAT_RETURN dat_rsp_query(DAT_RSP_HANDLE rsp, DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM* param) {
  return dispatch<DAT_INVALID_HANDLE_RSP>(&DAT_PROVIDER::rsp_query_func, rsp, mask, param);
}

DAT_RETURN dat_rsp_free(DAT_RSP_HANDLE rsp) {
  return dispatch<DAT_INVALID_HANDLE_RSP>(&DAT_PROVIDER::rsp_free_func, rsp);
}

DAT_RETURN dat_cr_query(DAT_CR_HANDLE cr, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM* param) {
  return dispatch<DAT_INVALID_HANDLE_CR>(&DAT_PROVIDER::cr_query_func, cr, mask, param);
}

DAT_RETURN dat_cr_accept(DAT_CR_HANDLE cr, DAT_EP_HANDLE ep, DAT_COUNT private_data_size,
                         DAT_PVOID private_data) {
  return dispatch<DAT_INVALID_HANDLE_CR>(&DAT_PROVIDER::cr_accept_func, cr, ep, private_data_size,
                                         private_data);
}

DAT_RETURN dat_cr_handoff(DAT_CR_HANDLE cr, DAT_CONN_QUAL qualifier) {
  return dispatch<DAT_INVALID_HANDLE_CR>(&DAT_PROVIDER::cr_handoff_func, cr, qualifier);
}
