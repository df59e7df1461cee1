/* The bug: it clears a buffer that it has already posted. A quick peer's message would be wiped
 * out.
 *
 *   fabric-sim run --check -- late_clearing
 *   error: receive-buffer-changed */
#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  struct ibv_mr* inbox = new_region(kSize, 'X');
  if (corrected) memset(inbox->addr, 0, kSize);
  NEED(!ibv_post_recv(p.responder, receive(inbox), &bad_receive)); /* here: posted */
  if (!corrected) memset(inbox->addr, 0, kSize);
  struct ibv_send_wr* send = request(IBV_WR_SEND, new_region(kSize, 'A'), NULL, 0);
  NEED(!ibv_post_send(p.requester, send, &bad_request)); /* here: noticed */
  await(p.receives);
  return 0;
}
