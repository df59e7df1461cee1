/* The bug: it frees an LMR that an outstanding write is reading from.
 *
 *   fabric-sim run --check -- dat_early_lmr_free
 *   error: deregistered-region */
#include "dat_pair.h"

int main(void) {
  struct dat_pair p = connect_endpoints();
  struct buffer data = new_buffer(&p, 'A'); /* here: registered */
  DAT_RMR_TRIPLET target = new_buffer(&p, 0).remote;
  NEED(!dat_ep_post_rdma_write(p.requester, 1, &data.local, cookie, &target, 0)); /* here: posted */
  if (corrected) next_dat_event(p.requests);
  NEED(!dat_lmr_free(data.region)); /* here: deregistered */
  if (!corrected) next_dat_event(p.requests);
  return dat_ia_close(p.ia, DAT_CLOSE_ABRUPT_FLAG) != DAT_SUCCESS;
}
