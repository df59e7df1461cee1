#include "session.h"

#include <arpa/inet.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kPort = 7471, kMostMessages = 4000, kUsualMessages = 3, kPatienceUs = 20000 };

int complain(const char* text) {
  fprintf(stderr, "%s\n", text);
  return -1;
}

int check(DAT_RETURN result, const char* call) {
  if (result == DAT_SUCCESS) return 0;
  const char* type = "an unknown error";
  const char* subtype = "";
  dat_strerror(result, &type, &subtype);
  fprintf(stderr, "%s returned %s\n", call, type);
  return -1;
}

int next_event(struct session* session, DAT_EVD_HANDLE evd, DAT_EVENT* event) {
  for (;;) {
    DAT_COUNT more = 0;
    DAT_RETURN result = dat_evd_wait(evd, kPatienceUs, 1, event, &more);
    if (DAT_GET_TYPE(result) != DAT_TIMEOUT_EXPIRED) return check(result, "dat_evd_wait");
    result = dat_evd_dequeue(session->async_errors, event);
    if (DAT_GET_TYPE(result) == DAT_QUEUE_EMPTY) continue;
    return check(result, "dat_evd_dequeue") ? -1 : complain("an asynchronous error");
  }
}

static int await(struct session* session, DAT_EVENT_NUMBER wanted) {
  DAT_EVENT event;
  if (next_event(session, session->events, &event)) return -1;
  return event.event_number == wanted ? 0 : complain("the connection failed");
}

static int open_session(struct session* s, int messages) {
  static char bytes[64];
  char name[] = "fabric";
  DAT_PZ_HANDLE zone = NULL;
  DAT_LMR_HANDLE region = NULL;
  DAT_RMR_CONTEXT remote_key = 0;
  DAT_VLEN length = 0;
  DAT_VADDR address = 0;
  DAT_EP_ATTR limits = {.service_type = DAT_SERVICE_TYPE_RC,
                        .max_message_size = sizeof bytes,
                        .max_recv_dtos = messages,
                        .max_request_dtos = 1,
                        .max_recv_iov = 1,
                        .max_request_iov = 1};
  s->message = (DAT_LMR_TRIPLET){(uintptr_t)bytes, sizeof bytes};
  return check(dat_ia_open(name, 8, &s->async_errors, &s->ia), "dat_ia_open") ||
         check(dat_pz_create(s->ia, &zone), "dat_pz_create") ||
         check(dat_lmr_create(s->ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){bytes},
                              sizeof bytes, zone, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &region,
                              &s->message.lmr_context, &remote_key, &length, &address),
               "dat_lmr_create") ||
         check(dat_evd_create(s->ia, messages + 4, NULL, DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG,
                              &s->events),
               "dat_evd_create") ||
         check(dat_ep_create(s->ia, zone, s->events, s->events, s->events, &limits, &s->ep),
               "dat_ep_create");
}

static int serve(struct session* s, int messages) {
  for (int i = 0; i < messages; ++i) {
    if (check(dat_ep_post_recv(s->ep, 1, &s->message, (DAT_DTO_COOKIE){0}, 0),
              "dat_ep_post_recv")) {
      return -1;
    }
  }
  DAT_EVD_HANDLE requests = NULL;
  DAT_PSP_HANDLE listener = NULL;
  DAT_EVENT event;
  if (check(dat_evd_create(s->ia, 4, NULL, DAT_EVD_CR_FLAG, &requests), "dat_evd_create") ||
      check(dat_psp_create(s->ia, kPort, requests, DAT_PSP_CONSUMER_FLAG, &listener),
            "dat_psp_create") ||
      next_event(s, requests, &event) ||
      check(dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle, s->ep, 0, NULL),
            "dat_cr_accept") ||
      await(s, DAT_CONNECTION_EVENT_ESTABLISHED)) {
    return -1;
  }
  do {
    if (next_event(s, s->events, &event)) return -1;
  } while (event.event_number == DAT_DTO_COMPLETION_EVENT);
  return event.event_number == DAT_CONNECTION_EVENT_DISCONNECTED ? 0
                                                                 : complain("the client is lost");
}

static int be_client(struct session* s, const char* server, int messages,
                     int (*await_send)(struct session*)) {
  struct sockaddr_in address = {.sin_family = AF_INET};
  if (inet_pton(AF_INET, server, &address.sin_addr) != 1) return complain("that is no address");
  if (check(dat_ep_connect(s->ep, (struct sockaddr*)&address, kPort, DAT_TIMEOUT_INFINITE, 0, NULL,
                           DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
            "dat_ep_connect") ||
      await(s, DAT_CONNECTION_EVENT_ESTABLISHED)) {
    return -1;
  }
  for (int i = 0; i < messages; ++i) {
    if (check(dat_ep_post_send(s->ep, 1, &s->message, (DAT_DTO_COOKIE){0}, 0),
              "dat_ep_post_send") ||
        await_send(s)) {
      return -1;
    }
  }
  return check(dat_ep_disconnect(s->ep, DAT_CLOSE_GRACEFUL_FLAG), "dat_ep_disconnect") ||
         await(s, DAT_CONNECTION_EVENT_DISCONNECTED);
}

int session_main(int argc, char** argv, int (*await_send)(struct session*)) {
  const long messages = argc > 2 ? strtol(argv[2], NULL, 10) : kUsualMessages;
  if (argc < 2 || argc > 3 || messages < 1 || messages > kMostMessages) {
    fprintf(stderr, "usage: %s server|ADDRESS [1..%d]\n", argv[0], kMostMessages);
    return 2;
  }
  struct session session = {0};
  const int status =
      open_session(&session, (int)messages) ||
      (strcmp(argv[1], "server") == 0 ? serve(&session, (int)messages)
                                      : be_client(&session, argv[1], (int)messages, await_send));
  /* An abrupt close frees everything that belongs to the adapter. */
  if (session.ia) dat_ia_close(session.ia, DAT_CLOSE_ABRUPT_FLAG);
  return status;
}
