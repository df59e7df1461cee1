/* Writes from a region that is longer than its block of memory. */
#include <stdlib.h>

#include "pair.h"

int main(void) {
  const struct pair p = connect_pair((struct wishes){0});
  const struct ibv_mr* outbox = region_at(calloc(1, kSize - 96), kSize);
  struct ibv_send_wr* write =
      request(IBV_WR_RDMA_WRITE, outbox, new_region(kSize, 0), IBV_SEND_SIGNALED);
  NEED(!ibv_post_send(p.requester, write, &bad_request));
  await(p.requests);
  return 0;
}
