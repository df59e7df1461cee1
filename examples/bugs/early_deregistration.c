/* The bug: it deregisters a region that an outstanding write is reading from.
 *
 *   fabric-sim run --check -- early_deregistration
 *   error: deregistered-region */
#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  struct ibv_mr* data = new_region(64, 'A'); /* here: registered */
  struct ibv_send_wr* write =
      request(IBV_WR_RDMA_WRITE, data, new_region(64, 0), IBV_SEND_SIGNALED);
  NEED(!ibv_post_send(p.requester, write, &bad_request)); /* here: posted */
  if (corrected) await(p.requests);
  NEED(!ibv_dereg_mr(data)); /* here: deregistered */
  if (!corrected) next_completion(p.requests);
  return 0;
}
