/* The bug: two receives have one buffer, so the second message overwrites the first.
 *
 *   fabric-sim run --check -- shared_inbox
 *   error: shared-buffer */
#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  struct ibv_mr* first = new_region(kSize, 0);
  struct ibv_mr* second = corrected ? new_region(kSize, 0) : first;
  NEED(!ibv_post_recv(p.responder, receive(first), &bad_receive));  /* here: the other was posted */
  NEED(!ibv_post_recv(p.responder, receive(second), &bad_receive)); /* here: posted */
  for (int i = 0; i < 2; ++i) {
    struct ibv_mr* message = new_region(kSize, 'A' + i);
    NEED(!ibv_post_send(p.requester, request(IBV_WR_SEND, message, NULL, IBV_SEND_SIGNALED),
                        &bad_request));
    await(p.requests);
  }
  await(p.receives);
  await(p.receives);
  return 0;
}
