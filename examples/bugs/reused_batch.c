/* The bug: with the extended API, it sends two messages from one buffer. That is right only for
 * inline data, which is copied at once.
 *
 *   fabric-sim run --check -- reused_batch
 *   error: send-buffer-changed */
#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  struct ibv_mr* message = new_region(8, 0);
  struct ibv_qp_ex* qp = ibv_qp_to_qp_ex(p.requester);
  for (int i = 0; i < 2; ++i) {
    NEED(!ibv_post_recv(p.responder, receive(new_region(8, 0)), &bad_receive));
    memset(message->addr, 'A' + i, 8);
    ibv_wr_start(qp);
    qp->wr_id = i;
    qp->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_send(qp); /* here: posted */
    if (corrected) {
      ibv_wr_set_inline_data(qp, message->addr, 8);
    } else {
      ibv_wr_set_sge(qp, message->lkey, (uintptr_t)message->addr, 8);
    }
    NEED(!ibv_wr_complete(qp));
  }
  for (int i = 0; i < 2; ++i) {
    await(p.requests);
    await(p.receives);
  }
  return 0;
}
