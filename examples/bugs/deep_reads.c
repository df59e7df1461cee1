/* The bug: the requester may send many reads at once, and the responder has room for one. Short
 * ones are answered too fast for that to show.
 *
 *   fabric-sim run --check -- deep_reads
 *   error: read-depth */
#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){.responder_depth = corrected ? 4 : 1});
  struct ibv_mr* source = new_region(8, 'A');
  for (int i = 0; i < 4; ++i) {
    struct ibv_send_wr* read =
        request(IBV_WR_RDMA_READ, new_region(8, 0), source, IBV_SEND_SIGNALED);
    NEED(!ibv_post_send(p.requester, read, &bad_request)); /* here: posted */
  }
  for (int i = 0; i < 4; ++i) next_completion(p.requests);
  return 0;
}
