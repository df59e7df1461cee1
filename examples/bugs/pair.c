#include "pair.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { kPort = 1, kGidIndex = 1 };
enum {
  kRights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
};

_Thread_local struct ibv_send_wr* bad_request;
_Thread_local struct ibv_recv_wr* bad_receive;

void give_up(const char* condition, const char* file, int line) {
  fprintf(stderr, "%s:%d: not so: %s\n", file, line, condition);
  exit(1);
}

struct ibv_pd* the_pd(void) {
  static struct ibv_pd* pd;
  if (pd) return pd;
  struct ibv_device** devices = ibv_get_device_list(NULL);
  NEED(devices && devices[0]);
  struct ibv_context* context = ibv_open_device(devices[0]);
  ibv_free_device_list(devices);
  NEED(context);
  pd = ibv_alloc_pd(context);
  NEED(pd);
  return pd;
}

static struct ibv_qp* new_qp(int cq_entries, struct ibv_srq* srq) {
  struct ibv_context* context = the_pd()->context;
  struct ibv_cq_init_attr_ex cq_wishes = {.cqe = cq_entries ? cq_entries : 8 * kSlots,
                                          .channel = ibv_create_comp_channel(context),
                                          .wc_flags = IBV_WC_EX_WITH_BYTE_LEN};
  struct ibv_cq* cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(context, &cq_wishes));
  NEED(cq && cq->channel);
  struct ibv_qp_init_attr_ex wishes = {
      .send_cq = cq,
      .recv_cq = cq,
      .srq = srq,
      .cap = {kSlots, kSlots, .max_send_sge = 1, .max_recv_sge = 1, .max_inline_data = 64},
      .qp_type = IBV_QPT_RC,
      .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
      .pd = the_pd(),
      .send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE};
  struct ibv_qp* qp = ibv_create_qp_ex(context, &wishes);
  NEED(qp);
  return qp;
}

static void connect_to(struct ibv_qp* qp, const struct ibv_qp* peer, uint8_t depth) {
  struct ibv_qp_attr attr = {
      .qp_state = IBV_QPS_INIT,
      .qp_access_flags = kRights,
      .port_num = kPort,
      .path_mtu = IBV_MTU_1024,
      .dest_qp_num = peer->qp_num,
      .ah_attr = {.grh = {.sgid_index = kGidIndex, .hop_limit = 1},
                  .is_global = 1,
                  .port_num = kPort},
      .max_rd_atomic = kSlots,
      .max_dest_rd_atomic = depth ? depth : kSlots,
      .min_rnr_timer = 12,
      .timeout = 14,
      .retry_cnt = 6,
      .rnr_retry = 7,
  };
  NEED(!ibv_query_gid(qp->context, kPort, kGidIndex, &attr.ah_attr.grh.dgid));
  NEED(!ibv_modify_qp(qp, &attr,
                      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
  attr.qp_state = IBV_QPS_RTR;
  NEED(!ibv_modify_qp(qp, &attr,
                      IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
  attr.qp_state = IBV_QPS_RTS;
  NEED(!ibv_modify_qp(qp, &attr,
                      IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                          IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
}

struct pair connect_pair(struct wishes wishes) {
  struct ibv_qp* requester = new_qp(wishes.cq_entries, NULL);
  struct ibv_qp* responder = new_qp(0, wishes.srq);
  connect_to(requester, responder, 0);
  connect_to(responder, requester, wishes.responder_depth);
  return (struct pair){requester, responder, requester->send_cq, responder->recv_cq};
}

struct ibv_mr* region_at(void* bytes, size_t size) {
  struct ibv_mr* region = ibv_reg_mr(the_pd(), bytes, size, kRights);
  NEED(region);
  return region;
}

struct ibv_mr* new_region(size_t size, int fill) {
  void* pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  NEED(pages != MAP_FAILED);
  return region_at(memset(pages, fill, size), size);
}

static struct ibv_sge segment_of(const struct ibv_mr* region) {
  return (struct ibv_sge){(uintptr_t)region->addr, (uint32_t)region->length, region->lkey};
}

struct ibv_send_wr* request(enum ibv_wr_opcode opcode, const struct ibv_mr* local,
                            const struct ibv_mr* remote, unsigned flags) {
  static _Thread_local struct ibv_sge segment;
  static _Thread_local struct ibv_send_wr work;
  segment = segment_of(local);
  work = (struct ibv_send_wr){work.wr_id + 1, NULL, &segment, 1, opcode, flags};
  if (remote) work.wr.rdma.remote_addr = (uintptr_t)remote->addr;
  if (remote) work.wr.rdma.rkey = remote->rkey;
  return &work;
}

struct ibv_recv_wr* receive(const struct ibv_mr* local) {
  static _Thread_local struct ibv_sge segment;
  static _Thread_local struct ibv_recv_wr work;
  segment = segment_of(local);
  work = (struct ibv_recv_wr){work.wr_id + 1, NULL, &segment, 1};
  return &work;
}

struct ibv_wc next_completion(struct ibv_cq* cq) {
  struct ibv_wc wc;
  int count = 0;
  while (count == 0) count = ibv_poll_cq(cq, 1, &wc);
  NEED(count == 1);
  return wc;
}

void await(struct ibv_cq* cq) { NEED(next_completion(cq).status == IBV_WC_SUCCESS); }
