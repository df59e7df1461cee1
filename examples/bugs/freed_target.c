/* The bug: the responder frees a buffer whose key the requester still has and uses.
 *
 *   fabric-sim run --check -- freed_target
 *   error: freed-memory */
#include <stdlib.h>

#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  struct ibv_mr* copy = new_region(kSize, 0);
  char* table = calloc(1, kSize);
  struct ibv_mr* offered = region_at(table, kSize); /* here: registered */
  if (!corrected) free(table);                      /* here: freed */
  struct ibv_send_wr* read = request(IBV_WR_RDMA_READ, copy, offered, IBV_SEND_SIGNALED);
  NEED(!ibv_post_send(p.requester, read, &bad_request)); /* here: posted */
  await(p.requests);
  NEED(!ibv_dereg_mr(offered));
  if (corrected) free(table);
  return 0;
}
