#include "dat_pair.h"

#include <stdlib.h>

static DAT_EVD_HANDLE new_evd(DAT_IA_HANDLE ia, DAT_EVD_FLAGS flags) {
  DAT_EVD_HANDLE evd = NULL;
  NEED(!dat_evd_create(ia, kSlots / 2, NULL, flags, &evd));
  return evd;
}

DAT_EVENT next_dat_event(DAT_EVD_HANDLE evd) {
  DAT_EVENT event;
  DAT_COUNT more = 0;
  NEED(!dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &more));
  return event;
}

struct dat_pair connect_endpoints(void) {
  struct dat_pair p = {0};
  char name[] = "fabric";
  DAT_EVD_HANDLE errors = NULL;
  DAT_IA_ATTR adapter;
  NEED(!dat_ia_open(name, 8, &errors, &p.ia));
  NEED(!dat_ia_query(p.ia, &errors, DAT_IA_FIELD_ALL, &adapter, 0, NULL));
  NEED(!dat_pz_create(p.ia, &p.zone));
  p.requests = new_evd(p.ia, DAT_EVD_DTO_FLAG);
  p.receives = new_evd(p.ia, DAT_EVD_DTO_FLAG);
  DAT_EVD_HANDLE news = new_evd(p.ia, DAT_EVD_CONNECTION_FLAG);
  DAT_EVD_HANDLE callers = new_evd(p.ia, DAT_EVD_CR_FLAG);
  DAT_EP_ATTR limits = {.service_type = DAT_SERVICE_TYPE_RC,
                        .max_message_size = kSize,
                        .max_rdma_size = kSize,
                        .max_recv_dtos = kSlots,
                        .max_request_dtos = kSlots,
                        .max_recv_iov = 1,
                        .max_request_iov = 1,
                        .max_rdma_read_in = 4,
                        .max_rdma_read_out = 4};
  NEED(!dat_ep_create(p.ia, p.zone, p.requests, p.requests, news, &limits, &p.requester));
  NEED(!dat_ep_create(p.ia, p.zone, p.receives, p.receives, news, &limits, &p.responder));

  DAT_CONN_QUAL port = 0;
  DAT_PSP_HANDLE listener = NULL;
  NEED(!dat_psp_create_any(p.ia, &port, callers, DAT_PSP_CONSUMER_FLAG, &listener));
  NEED(!dat_ep_connect(p.requester, adapter.ia_address_ptr, port, DAT_TIMEOUT_INFINITE, 0, NULL,
                       DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
  DAT_CR_HANDLE caller = next_dat_event(callers).event_data.cr_arrival_event_data.cr_handle;
  NEED(!dat_cr_accept(caller, p.responder, 0, NULL));
  for (int end = 0; end < 2; ++end) {
    NEED(next_dat_event(news).event_number == DAT_CONNECTION_EVENT_ESTABLISHED);
  }
  return p;
}

struct buffer new_buffer(const struct dat_pair* pair, int fill) {
  struct buffer b = {.bytes = malloc(kSize)};
  NEED(b.bytes);
  memset(b.bytes, fill, kSize);
  b.local = (DAT_LMR_TRIPLET){(uintptr_t)b.bytes, kSize};
  b.remote = (DAT_RMR_TRIPLET){(uintptr_t)b.bytes, kSize};
  DAT_VLEN length = 0;
  DAT_VADDR address = 0;
  NEED(!dat_lmr_create(pair->ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){b.bytes}, kSize,
                       pair->zone, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &b.region,
                       &b.local.lmr_context, &b.remote.rmr_context, &length, &address));
  return b;
}
