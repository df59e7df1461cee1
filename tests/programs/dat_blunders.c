/* Makes one mistake after another with a pair of EPs, in either version of DAT, and exits with 1.
 * Any other failure gives 2. */
#if BLUNDERS_DAT == 2
#include <dat2/udat.h>
#define VA_TYPE DAT_VA_TYPE_VA,
#define remote_address virtual_address
#else
#include <dat/udat.h>
#define VA_TYPE
#define remote_address target_address
#endif
#include <arpa/inet.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { kPort = 7471, kSize = 256, kPatienceUs = 20 * 1000 * 1000 };

static DAT_IA_HANDLE ia;
static DAT_EVD_HANDLE async, requests, connections, transfers;
static DAT_PZ_HANDLE zone;
static DAT_EP_HANDLE client, server;
static char bytes[kSize];

#define MUST(call) expect((call) == DAT_SUCCESS, #call)
#define REFUSED(call) expect((call) != DAT_SUCCESS, #call)
static void expect(int truth, const char* what) {
  if (truth) return;
  fprintf(stderr, "dat_blunders: unexpected result of %s\n", what);
  exit(2);
}

static DAT_EVENT next(DAT_EVD_HANDLE evd) {
  DAT_EVENT event;
  DAT_COUNT more = 0;
  MUST(dat_evd_wait(evd, kPatienceUs, 1, &event, &more));
  return event;
}

struct region {
  DAT_LMR_HANDLE lmr;
  DAT_LMR_TRIPLET local;
  DAT_RMR_TRIPLET remote;
};

static struct region region_in(DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS rights) {
  struct region r = {.local = {.virtual_address = (uintptr_t)bytes, .segment_length = 64},
                     .remote = {.remote_address = (uintptr_t)bytes, .segment_length = 64}};
  DAT_VLEN length = 0;
  DAT_VADDR address = 0;
  MUST(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){bytes}, kSize, pz, rights,
                      VA_TYPE & r.lmr, &r.local.lmr_context, &r.remote.rmr_context, &length,
                      &address));
  return r;
}

static DAT_RETURN make_ep(DAT_EVD_HANDLE events, DAT_COUNT depth, DAT_EP_HANDLE* ep) {
  DAT_EP_ATTR limits = {.service_type = DAT_SERVICE_TYPE_RC,
                        .max_message_size = 128,
                        .max_recv_dtos = 3,
                        .max_request_dtos = depth,
                        .max_recv_iov = 1,
                        .max_request_iov = 1};
  return dat_ep_create(ia, zone, events, events, connections, &limits, ep);
}

static void join(void) {
  struct sockaddr_in address = {.sin_family = AF_INET};
  expect(inet_pton(AF_INET, getenv("FABRIC_ADDR"), &address.sin_addr) == 1, "inet_pton");
  MUST(dat_ep_connect(client, (struct sockaddr*)&address, kPort, DAT_TIMEOUT_INFINITE, 0, NULL,
                      DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
  MUST(dat_cr_accept(next(requests).event_data.cr_arrival_event_data.cr_handle, server, 0, NULL));
  for (int i = 0; i < 2; ++i) {
    expect(next(connections).event_number == DAT_CONNECTION_EVENT_ESTABLISHED, "connecting");
  }
}

static DAT_RETURN send_from(DAT_LMR_TRIPLET segment) {
  return dat_ep_post_send(client, 1, &segment, (DAT_DTO_COOKIE){0}, 0);
}

static DAT_RETURN receive_into(DAT_LMR_TRIPLET segment) {
  return dat_ep_post_recv(server, 1, &segment, (DAT_DTO_COOKIE){0}, 0);
}

static void post_badly(struct region good) {
  DAT_PZ_HANDLE other = NULL;
  MUST(dat_pz_create(ia, &other));
  REFUSED(send_from(region_in(other, DAT_MEM_PRIV_ALL_FLAG).local));
  REFUSED(receive_into(region_in(zone, DAT_MEM_PRIV_LOCAL_READ_FLAG).local));
  DAT_LMR_TRIPLET segment = good.local;
  segment.virtual_address += kSize - 60;
  REFUSED(send_from(segment));
  segment = good.local;
  segment.segment_length = 200;
  REFUSED(send_from(segment));
  while (receive_into(good.local) == DAT_SUCCESS) continue;
}

int main(void) {
  char name[] = "fabric";
  DAT_EVD_HANDLE small = NULL;
  DAT_PSP_HANDLE listener = NULL;
  MUST(dat_ia_open(name, 8, &async, &ia));
  MUST(dat_pz_create(ia, &zone));
  MUST(dat_evd_create(ia, 4, NULL, DAT_EVD_CR_FLAG, &requests));
  MUST(dat_evd_create(ia, 8, NULL, DAT_EVD_CONNECTION_FLAG, &connections));
  MUST(dat_evd_create(ia, 8, NULL, DAT_EVD_DTO_FLAG, &transfers));
  MUST(dat_evd_create(ia, 2, NULL, DAT_EVD_DTO_FLAG, &small));
  MUST(dat_psp_create(ia, kPort, requests, DAT_PSP_CONSUMER_FLAG, &listener));
  REFUSED(dat_psp_create(ia, kPort, requests, DAT_PSP_CONSUMER_FLAG, &listener));
  REFUSED(make_ep(transfers, 1000000, &client));
  MUST(make_ep(transfers, 4, &client));
  MUST(make_ep(small, 4, &server));

  struct region good = region_in(zone, DAT_MEM_PRIV_ALL_FLAG);
  REFUSED(send_from(good.local));
  join();
  post_badly(good);

  for (int i = 0; i < 3; ++i) MUST(send_from(good.local));
  for (int i = 0; i < 3; ++i) next(transfers);
  expect(next(async).event_number == DAT_ASYNC_ERROR_EVD_OVERFLOW, "overflowing");

  struct region gone = region_in(zone, DAT_MEM_PRIV_ALL_FLAG);
  MUST(dat_lmr_free(gone.lmr));
  MUST(dat_ep_post_rdma_write(client, 1, &good.local, (DAT_DTO_COOKIE){.as_64 = 7}, &gone.remote,
                              0));
  next(transfers);
  MUST(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
  return 1;
}
