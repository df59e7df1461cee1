/* The bug: when the second registration fails, the first is not undone. That region then keeps its
 * protection domain alive too.
 *
 *   fabric-sim sweep --all-leaks -- leak_on_error */
#include "loopback.h"

static int send_region(struct loopback* loop, const struct ibv_mr* region) {
  return loopback_post(loop, region->addr, (uint32_t)region->length, region->lkey) ||
         loopback_poll(loop);
}

static int transfer(struct loopback* loop) {
  static char header[64];
  static char body[4096];
  struct ibv_mr* first = ibv_reg_mr(loop->pd, header, sizeof header, IBV_ACCESS_LOCAL_WRITE);
  if (!first) return failed("ibv_reg_mr");
  struct ibv_mr* second = ibv_reg_mr(loop->pd, body, sizeof body, IBV_ACCESS_LOCAL_WRITE);
  if (!second) {
#ifdef CORRECTED
    ibv_dereg_mr(first);
#endif
    return failed("ibv_reg_mr");
  }
  const int result = send_region(loop, first) || send_region(loop, second);
  ibv_dereg_mr(second);
  ibv_dereg_mr(first);
  return result;
}

int main(void) {
  struct loopback loop;
  const int status = loopback_open(&loop) || transfer(&loop);
  loopback_close(&loop);
  return status;
}
