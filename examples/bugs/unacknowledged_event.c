/* The bug: it never acknowledges a completion event. This one does not get away with it: without
 * --check, ibv_destroy_cq waits for ever.
 *
 *   fabric-sim run --check -- unacknowledged_event
 *   error: unacknowledged-event */
#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  NEED(!ibv_req_notify_cq(p.requests, 0));
  struct ibv_send_wr* write =
      request(IBV_WR_RDMA_WRITE, new_region(8, 'A'), new_region(8, 0), IBV_SEND_SIGNALED);
  NEED(!ibv_post_send(p.requester, write, &bad_request));
  struct ibv_cq* cq = NULL;
  void* context = NULL;
  NEED(!ibv_get_cq_event(p.requests->channel, &cq, &context)); /* here: got */
  if (corrected) ibv_ack_cq_events(cq, 1);
  await(cq);
  NEED(!ibv_destroy_qp(p.requester));
  NEED(!ibv_destroy_cq(cq)); /* here: destroyed */
  return 0;
}
