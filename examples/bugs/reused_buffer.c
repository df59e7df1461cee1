/* The bug: it refills the buffer of an unsignalled write. That stays the adapter's until a later
 * request of its queue has completed.
 *
 *   fabric-sim run --check -- reused_buffer
 *   error: send-buffer-changed */
#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  struct ibv_mr* data = new_region(kSize, 'A');
  struct ibv_mr* more = new_region(kSize, 'B');
  struct ibv_send_wr* first = request(IBV_WR_RDMA_WRITE, data, new_region(kSize, 0), 0);
  NEED(!ibv_post_send(p.requester, first, &bad_request)); /* here: posted */
  if (!corrected) memset(data->addr, 'C', kSize);
  struct ibv_send_wr* second =
      request(IBV_WR_RDMA_WRITE, more, new_region(kSize, 0), IBV_SEND_SIGNALED);
  NEED(!ibv_post_send(p.requester, second, &bad_request));
  await(p.requests); /* here: noticed */
  memset(data->addr, 'C', kSize);
  return 0;
}
