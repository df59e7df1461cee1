/* The bug: it edits a message in place before it has the receive's event. The provider may have
 * been done with the buffer, but it has not said so.
 *
 *   fabric-sim run --check -- dat_early_parsing
 *   error: receive-buffer-changed */
#include "dat_pair.h"

int main(void) {
  struct dat_pair p = connect_endpoints();
  struct buffer message = new_buffer(&p, 'A');
  struct buffer inbox = new_buffer(&p, 0);
  NEED(!dat_ep_post_recv(p.responder, 1, &inbox.local, cookie, 0)); /* here: posted */
  NEED(!dat_ep_post_send(p.requester, 1, &message.local, cookie, 0));
  next_dat_event(p.requests);
  if (corrected) next_dat_event(p.receives);
  inbox.bytes[0] = 'a'; /* here: touched */
  if (!corrected) next_dat_event(p.receives);
  return dat_ia_close(p.ia, DAT_CLOSE_ABRUPT_FLAG) != DAT_SUCCESS;
}
