#include "pair.h"

#include <stdio.h>
#include <unistd.h>

enum { kPort = 7471 };

void fail(const char* why) {
  fprintf(stderr, "%s\n", why);
  _exit(1);
}

void must(DAT_RETURN result, const char* call) {
  if (result == DAT_SUCCESS) return;
  const char* type = "an unknown error";
  const char* subtype = "";
  dat_strerror(result, &type, &subtype);
  fprintf(stderr, "%s returned ", call);
  fail(type);
}

static DAT_EVENT next_event(DAT_EVD_HANDLE evd) {
  DAT_EVENT event;
  DAT_COUNT more = 0;
  must(dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &more), "dat_evd_wait");
  return event;
}

void await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER wanted) {
  if (next_event(evd).event_number != wanted) fail("another event came");
}

static void open_end(DAT_IA_HANDLE ia, DAT_PZ_HANDLE zone, int room, struct end* end) {
  DAT_EP_ATTR limits = {.service_type = DAT_SERVICE_TYPE_RC,
                        .max_recv_dtos = kMostMessages,
                        .max_request_dtos = kMostMessages,
                        .max_recv_iov = 1,
                        .max_request_iov = 1};
  must(dat_evd_create(ia, 4, NULL, DAT_EVD_CONNECTION_FLAG, &end->connection), "dat_evd_create");
  must(dat_evd_create(ia, room, NULL, DAT_EVD_DTO_FLAG, &end->transfers), "dat_evd_create");
  must(dat_ep_create(ia, zone, end->transfers, end->transfers, end->connection, &limits, &end->ep),
       "dat_ep_create");
}

void pair_open(struct pair* pair, int room) {
  char name[] = "fabric";
  DAT_PZ_HANDLE zone = NULL;
  DAT_EVD_HANDLE requests = NULL;
  DAT_PSP_HANDLE listener = NULL;
  DAT_IA_ATTR adapter;
  must(dat_ia_open(name, 8, &pair->async_errors, &pair->ia), "dat_ia_open");
  must(dat_ia_query(pair->ia, NULL, DAT_IA_FIELD_ALL, &adapter, 0, NULL), "dat_ia_query");
  must(dat_pz_create(pair->ia, &zone), "dat_pz_create");
  open_end(pair->ia, zone, kMostMessages, &pair->client);
  open_end(pair->ia, zone, room, &pair->server);
  for (int i = 0; i < kMostMessages; ++i) {
    must(dat_ep_post_recv(pair->server.ep, 0, NULL, (DAT_DTO_COOKIE){0}, 0), "dat_ep_post_recv");
  }

  must(dat_evd_create(pair->ia, 4, NULL, DAT_EVD_CR_FLAG, &requests), "dat_evd_create");
  must(dat_psp_create(pair->ia, kPort, requests, DAT_PSP_CONSUMER_FLAG, &listener),
       "dat_psp_create");
  must(dat_ep_connect(pair->client.ep, adapter.ia_address_ptr, kPort, DAT_TIMEOUT_INFINITE, 0, NULL,
                      DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
       "dat_ep_connect");
  const DAT_CR_HANDLE request = next_event(requests).event_data.cr_arrival_event_data.cr_handle;
  must(dat_cr_accept(request, pair->server.ep, 0, NULL), "dat_cr_accept");
}

void pair_close(struct pair* pair) {
  must(dat_ia_close(pair->ia, DAT_CLOSE_ABRUPT_FLAG), "dat_ia_close");
}

void send_message(DAT_EP_HANDLE ep) {
  must(dat_ep_post_send(ep, 0, NULL, (DAT_DTO_COOKIE){0}, 0), "dat_ep_post_send");
}

pthread_t start_thread(void* (*body)(void*)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, body, NULL) != 0) fail("cannot start a thread");
  return thread;
}
