/* For the verbs examples: two RC queue pairs of one process, connected to each other. */
#pragma once

#include <infiniband/verbs.h>

struct loopback {
  struct ibv_context* context;
  struct ibv_pd* pd;
  struct ibv_comp_channel* channel;
  struct ibv_cq* cq; /* of both queue pairs */
  struct ibv_qp* sender;
  struct ibv_qp* receiver;
};

/* These return zero, or say what failed and return -1. Close the loop even if opening fails. */
int loopback_open(struct loopback* loop);
void loopback_close(struct loopback* loop);

/* Posts a receive and a send of the same bytes. Only the receive completes, unless the send fails.
 */
int loopback_post(struct loopback* loop, void* bytes, uint32_t length, uint32_t lkey);

/* Polls until the receive has completed. */
int loopback_poll(struct loopback* loop);

/* Prints the call with errno's text, and returns -1. */
int failed(const char* call);
