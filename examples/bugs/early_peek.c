/* The bug: it looks at what a read fetches, and only then waits for the completion. That leaves
 * no trace, so it takes AddressSanitizer or valgrind to see.
 *
 *   fabric-sim run --check -- early_peek
 *   needs a tool */
#include <stdio.h>

#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  struct ibv_mr* copy = new_region(kSize, 0);
  struct ibv_send_wr* read =
      request(IBV_WR_RDMA_READ, copy, new_region(kSize, 'A'), IBV_SEND_SIGNALED);
  NEED(!ibv_post_send(p.requester, read, &bad_request));
  if (corrected) await(p.requests);
  printf("it starts with %d\n", *(char*)copy->addr); /* here: touched */
  if (!corrected) await(p.requests);
  return 0;
}
