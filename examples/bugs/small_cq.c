/* The bug: it has more signalled requests outstanding than its CQ has entries. It gets away with
 * that while the responder is slow.
 *
 *   fabric-sim run --check -- small_cq
 *   error: small-cq */
#include "pair.h"

int main(void) {
  struct wishes wishes = {.cq_entries = corrected ? kSlots : 3};
  struct pair p = connect_pair(wishes); /* here: created */
  struct ibv_mr* message = new_region(8, 'A');
  for (int i = 0; i < kSlots; ++i) {
    struct ibv_send_wr* send = request(IBV_WR_SEND, message, NULL, IBV_SEND_SIGNALED);
    NEED(!ibv_post_send(p.requester, send, &bad_request)); /* here: posted */
  }
  for (int i = 0; i < kSlots; ++i) {
    NEED(!ibv_post_recv(p.responder, receive(new_region(8, 0)), &bad_receive));
    await(p.receives);
    await(p.requests);
  }
  return 0;
}
