/* The bug: it disconnects an EP that it has freed. Our provider refuses that, and others may
 * crash.
 *
 *   fabric-sim run --check -- dat_freed_ep
 *   error: destroyed-object */
#include "dat_pair.h"

int main(void) {
  struct dat_pair p = connect_endpoints();
  if (corrected) dat_ep_disconnect(p.requester, DAT_CLOSE_ABRUPT_FLAG);
  NEED(!dat_ep_free(p.requester));                                       /* here: destroyed */
  if (!corrected) dat_ep_disconnect(p.requester, DAT_CLOSE_ABRUPT_FLAG); /* here: used */
  return dat_ia_close(p.ia, DAT_CLOSE_ABRUPT_FLAG) != DAT_SUCCESS;
}
