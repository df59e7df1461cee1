/* The bug: it frees a message as soon as it has posted it.
 *
 *   fabric-sim run --check -- early_free
 *   error: freed-memory */
#include <stdlib.h>

#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  char* message = calloc(1, kSize);
  struct ibv_mr* region = region_at(message, kSize); /* here: registered */
  struct ibv_send_wr* write =
      request(IBV_WR_RDMA_WRITE, region, new_region(kSize, 0), IBV_SEND_SIGNALED);
  NEED(!ibv_post_send(p.requester, write, &bad_request)); /* here: posted */
  if (!corrected) free(message);                          /* here: freed */
  await(p.requests);
  NEED(!ibv_dereg_mr(region));
  if (corrected) free(message);
  return 0;
}
