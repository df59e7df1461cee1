/* The bug: it has more sends outstanding than their EVD has entries.
 *
 *   fabric-sim run --check -- dat_small_evd
 *   error: small-cq */
#include "dat_pair.h"

int main(void) {
  struct dat_pair p = connect_endpoints();
  if (corrected) NEED(!dat_evd_resize(p.requests, kSlots));
  struct buffer message = new_buffer(&p, 'A');
  struct buffer inbox = new_buffer(&p, 0);
  for (int i = 0; i < kSlots; ++i) {
    NEED(!dat_ep_post_send(p.requester, 1, &message.local, cookie, 0)); /* here: posted */
  }
  for (int i = 0; i < kSlots; ++i) {
    NEED(!dat_ep_post_recv(p.responder, 1, &inbox.local, cookie, 0));
    next_dat_event(p.receives);
    next_dat_event(p.requests);
  }
  return dat_ia_close(p.ia, DAT_CLOSE_ABRUPT_FLAG) != DAT_SUCCESS;
}
