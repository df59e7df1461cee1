/* The bug: it sends on what a read fetches. Without a fence, the send need not wait for the
 * read.
 *
 *   fabric-sim run --check -- unfenced_send
 *   error: unfenced-read */
#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  struct ibv_mr* relay = new_region(kSize, 0);
  NEED(!ibv_post_recv(p.responder, receive(new_region(kSize, 0)), &bad_receive));
  struct ibv_send_wr* read = request(IBV_WR_RDMA_READ, relay, new_region(kSize, 'A'), 0);
  NEED(!ibv_post_send(p.requester, read, &bad_request)); /* here: the read was posted */
  struct ibv_send_wr* send = request(IBV_WR_SEND, relay, NULL, IBV_SEND_SIGNALED);
  if (corrected) send->send_flags |= IBV_SEND_FENCE;
  NEED(!ibv_post_send(p.requester, send, &bad_request)); /* here: posted */
  await(p.requests);
  await(p.receives);
  return 0;
}
