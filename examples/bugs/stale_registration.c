/* The bug: a registration is kept for an address that is unmapped and then mapped again. The
 * adapter goes on sending the old pages.
 *
 *   fabric-sim run --check -- stale_registration
 *   error: freed-memory */
#include <sys/mman.h>

#include "pair.h"

int main(void) {
  struct pair p = connect_pair((struct wishes){0});
  struct ibv_mr* cached = new_region(kSize, 'A'); /* here: registered */
  void* address = cached->addr;
  if (corrected) NEED(!ibv_dereg_mr(cached));
  struct ibv_mr* target = new_region(kSize, 0);
  NEED(!munmap(address, kSize)); /* here: unmapped */

  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
  NEED(mmap(address, kSize, PROT_READ | PROT_WRITE, flags, -1, 0) == address);
  memset(address, 'B', kSize);
  if (corrected) cached = region_at(address, kSize);
  struct ibv_send_wr* write = request(IBV_WR_RDMA_WRITE, cached, target, IBV_SEND_SIGNALED);
  NEED(!ibv_post_send(p.requester, write, &bad_request)); /* here: posted */
  await(p.requests);
  return 0;
}
