#include "loopback.h"

#include <stdio.h>

enum { kPort = 1, kGidIndex = 1 };

int failed(const char* call) {
  perror(call);
  return -1;
}

static int connect_to(struct ibv_qp* qp, const struct ibv_qp* peer, union ibv_gid gid) {
  struct ibv_qp_attr attr = {
      .qp_state = IBV_QPS_INIT,
      .port_num = kPort,
      .path_mtu = IBV_MTU_1024,
      .dest_qp_num = peer->qp_num,
      .ah_attr = {.grh = {.dgid = gid, .sgid_index = kGidIndex, .hop_limit = 1},
                  .is_global = 1,
                  .port_num = kPort},
      .min_rnr_timer = 12,
      .timeout = 14,
      .retry_cnt = 6,
      .rnr_retry = 6,
  };
  const struct {
    enum ibv_qp_state state;
    int mask;
  } steps[] = {
      {IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
      {IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER},
      {IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                        IBV_QP_MAX_QP_RD_ATOMIC},
  };
  for (size_t i = 0; i < sizeof steps / sizeof steps[0]; ++i) {
    attr.qp_state = steps[i].state;
    if (ibv_modify_qp(qp, &attr, IBV_QP_STATE | steps[i].mask)) return failed("ibv_modify_qp");
  }
  return 0;
}

int loopback_open(struct loopback* loop) {
  *loop = (struct loopback){0};
  struct ibv_device** devices = ibv_get_device_list(NULL);
  if (!devices) return failed("ibv_get_device_list");
  if (devices[0]) loop->context = ibv_open_device(devices[0]);
  ibv_free_device_list(devices);
  if (!loop->context) return failed("ibv_open_device");

  loop->pd = ibv_alloc_pd(loop->context);
  if (!loop->pd) return failed("ibv_alloc_pd");
  loop->channel = ibv_create_comp_channel(loop->context);
  if (!loop->channel) return failed("ibv_create_comp_channel");
  loop->cq = ibv_create_cq(loop->context, 32, NULL, loop->channel, 0);
  if (!loop->cq) return failed("ibv_create_cq");

  struct ibv_qp_init_attr init = {
      .send_cq = loop->cq,
      .recv_cq = loop->cq,
      .cap = {.max_send_wr = 8, .max_recv_wr = 8, .max_send_sge = 1, .max_recv_sge = 1},
      .qp_type = IBV_QPT_RC,
  };
  loop->sender = ibv_create_qp(loop->pd, &init);
  if (loop->sender) loop->receiver = ibv_create_qp(loop->pd, &init);
  if (!loop->receiver) return failed("ibv_create_qp");

  union ibv_gid gid;
  if (ibv_query_gid(loop->context, kPort, kGidIndex, &gid)) return failed("ibv_query_gid");
  if (connect_to(loop->sender, loop->receiver, gid)) return -1;
  return connect_to(loop->receiver, loop->sender, gid);
}

void loopback_close(struct loopback* loop) {
  if (loop->receiver) ibv_destroy_qp(loop->receiver);
  if (loop->sender) ibv_destroy_qp(loop->sender);
  if (loop->cq) ibv_destroy_cq(loop->cq);
  if (loop->channel) ibv_destroy_comp_channel(loop->channel);
  if (loop->pd) ibv_dealloc_pd(loop->pd);
  if (loop->context) ibv_close_device(loop->context);
}

int loopback_post(struct loopback* loop, void* bytes, uint32_t length, uint32_t lkey) {
  struct ibv_sge segment = {(uintptr_t)bytes, length, lkey};
  struct ibv_recv_wr receive = {.sg_list = &segment, .num_sge = 1};
  struct ibv_send_wr send = {.sg_list = &segment, .num_sge = 1, .opcode = IBV_WR_SEND};
  struct ibv_recv_wr* bad_receive = NULL;
  struct ibv_send_wr* bad_send = NULL;
  if (ibv_post_recv(loop->receiver, &receive, &bad_receive)) return failed("ibv_post_recv");
  return ibv_post_send(loop->sender, &send, &bad_send) ? failed("ibv_post_send") : 0;
}

int loopback_poll(struct loopback* loop) {
  struct ibv_wc wc;
  int count = 0;
  while (count == 0) count = ibv_poll_cq(loop->cq, 1, &wc);
  if (count < 0) return failed("ibv_poll_cq");
  if (wc.status == IBV_WC_SUCCESS) return 0;
  fprintf(stderr, "the transfer failed: %s\n", ibv_wc_status_str(wc.status));
  return -1;
}
