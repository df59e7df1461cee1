/* The bug: it writes data on one QP, and the flag that announces it on another. The flag may
 * arrive first.
 *
 *   fabric-sim run --check -- flag_on_another_qp
 *   risk: unordered-qps */
#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  struct pair other = corrected ? p : connect_pair((struct wishes){0});
  struct ibv_send_wr* data =
      request(IBV_WR_RDMA_WRITE, new_region(kSize, 'A'), new_region(kSize, 0), 0);
  NEED(!ibv_post_send(p.requester, data, &bad_request)); /* here: the data was posted */
  struct ibv_send_wr* flag =
      request(IBV_WR_RDMA_WRITE, new_region(1, 1), new_region(1, 0), IBV_SEND_SIGNALED);
  NEED(!ibv_post_send(other.requester, flag, &bad_request)); /* here: posted */
  await(other.requests);
  return 0;
}
