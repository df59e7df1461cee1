/* The bug: it writes on what a read fetches, with no fence between the two.
 *
 *   fabric-sim run --check -- dat_unfenced_write
 *   error: unfenced-read */
#include "dat_pair.h"

int main(void) {
  struct dat_pair p = connect_endpoints();
  struct buffer source = new_buffer(&p, 'A');
  struct buffer relay = new_buffer(&p, 0);
  struct buffer target = new_buffer(&p, 0);
  DAT_EP_HANDLE ep = p.requester;
  DAT_LMR_TRIPLET* via = &relay.local;
  const DAT_COMPLETION_FLAGS quiet = DAT_COMPLETION_SUPPRESS_FLAG;
  const DAT_COMPLETION_FLAGS fence = corrected ? DAT_COMPLETION_BARRIER_FENCE_FLAG : 0;
  DAT_RMR_TRIPLET* from = &source.remote;
  NEED(!dat_ep_post_rdma_read(ep, 1, via, cookie, from, quiet)); /* here: the read was posted */
  NEED(!dat_ep_post_rdma_write(ep, 1, via, cookie, &target.remote, fence)); /* here: posted */
  next_dat_event(p.requests);
  return dat_ia_close(p.ia, DAT_CLOSE_ABRUPT_FLAG) != DAT_SUCCESS;
}
