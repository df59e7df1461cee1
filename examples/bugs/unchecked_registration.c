/* The bug: nothing checks that the memory was registered, which fails wherever the limit on locked
 * memory is low.
 *
 *   fabric-sim sweep -- unchecked_registration */
#include "loopback.h"

static int transfer(struct loopback* loop) {
  static char message[4096];
  struct ibv_mr* region = ibv_reg_mr(loop->pd, message, sizeof message, IBV_ACCESS_LOCAL_WRITE);
#ifdef CORRECTED
  if (!region) return failed("ibv_reg_mr");
#endif
  int result = loopback_post(loop, message, sizeof message, region->lkey);
  if (result == 0) result = loopback_poll(loop);
  ibv_dereg_mr(region);
  return result;
}

int main(void) {
  struct loopback loop;
  const int status = loopback_open(&loop) || transfer(&loop);
  loopback_close(&loop);
  return status;
}
