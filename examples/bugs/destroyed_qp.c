/* The bug: it posts a receive to a QP that it has destroyed.
 *
 *   fabric-sim run --check -- destroyed_qp
 *   error: destroyed-object */
#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  struct ibv_mr* inbox = new_region(kSize, 0);
  NEED(!ibv_destroy_qp(p.responder)); /* here: destroyed */
  if (corrected) p.responder = NULL;
  if (p.responder) ibv_post_recv(p.responder, receive(inbox), &bad_receive); /* here: used */
  return 0;
}
