/* The bug: no send is ever signalled, so none gives up its slot in the send queue.
 *
 *   fabric-sim run --check -- never_drains
 *   error: never-drains */
#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  struct ibv_mr* message = new_region(8, 'A');
  struct ibv_mr* inbox = new_region(8, 0);
  for (int i = 1; i <= 8 * kSlots; ++i) {
    const bool signals = corrected && i % kSlots == 0;
    struct ibv_send_wr* send = request(IBV_WR_SEND, message, NULL, signals ? IBV_SEND_SIGNALED : 0);
    NEED(!ibv_post_recv(p.responder, receive(inbox), &bad_receive));
    if (ibv_post_send(p.requester, send, &bad_request)) break; /* here: posted */
    await(p.receives);
    if (signals) await(p.requests);
  }
  return 0;
}
