/* The bug: it refills a send's buffer before it has the completion.
 *
 *   fabric-sim run --check -- dat_reused_buffer
 *   error: send-buffer-changed */
#include "dat_pair.h"

int main(void) {
  struct dat_pair p = connect_endpoints();
  struct buffer message = new_buffer(&p, 'A');
  struct buffer inbox = new_buffer(&p, 0);
  NEED(!dat_ep_post_recv(p.responder, 1, &inbox.local, cookie, 0));
  NEED(!dat_ep_post_send(p.requester, 1, &message.local, cookie, 0)); /* here: posted */
  if (!corrected) memset(message.bytes, 'B', kSize);
  next_dat_event(p.requests); /* here: noticed */
  next_dat_event(p.receives);
  return dat_ia_close(p.ia, DAT_CLOSE_ABRUPT_FLAG) != DAT_SUCCESS;
}
