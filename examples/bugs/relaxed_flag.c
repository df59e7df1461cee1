/* The bug: a flag that announces data lies in a region with relaxed ordering, so it may be
 * placed before the data.
 *
 *   fabric-sim run --check -- relaxed_flag
 *   risk: placement-order */
#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  static uint64_t ready;
  const unsigned rights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                          (corrected ? 0 : IBV_ACCESS_RELAXED_ORDERING);
  struct ibv_mr* target = ibv_reg_mr(the_pd(), &ready, sizeof ready, rights);
  NEED(target);
  struct ibv_send_wr* data =
      request(IBV_WR_RDMA_WRITE, new_region(kSize, 'A'), new_region(kSize, 0), 0);
  NEED(!ibv_post_send(p.requester, data, &bad_request)); /* here: the data was posted */
  struct ibv_send_wr* flag =
      request(IBV_WR_RDMA_WRITE, new_region(8, 1), target, IBV_SEND_SIGNALED);
  NEED(!ibv_post_send(p.requester, flag, &bad_request)); /* here: posted */
  await(p.requests);
  return 0;
}
