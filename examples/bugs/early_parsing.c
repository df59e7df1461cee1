/* The bug: it knows that the message has been sent, and edits it in place before it has taken
 * the receive's completion.
 *
 *   fabric-sim run --check -- early_parsing
 *   error: receive-buffer-changed */
#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  struct ibv_mr* inbox = new_region(kSize, 0);
  NEED(!ibv_post_recv(p.responder, receive(inbox), &bad_receive)); /* here: posted */
  struct ibv_send_wr* send = request(IBV_WR_SEND, new_region(kSize, 'A'), NULL, IBV_SEND_SIGNALED);
  NEED(!ibv_post_send(p.requester, send, &bad_request));
  await(p.requests);
  if (corrected) await(p.receives);
  ((char*)inbox->addr)[kSize - 1] = '\0';
  if (!corrected) await(p.receives);
  return 0;
}
