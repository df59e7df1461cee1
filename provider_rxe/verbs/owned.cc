// Logs each failed rdma-core call once, and knows the call that destroys each kind of object.
#include "verbs/owned.h"

#include <fcntl.h>

#include <cstring>

#include "verbs/log.h"

namespace daplrxe::verbs {

void fail(const char* call, int code) {
  log(Log::kWarning, "%s: %s", call, std::strerror(code));
  throw Error{call, code};
}

int error_code(int result) { return result >= 0 ? result : errno; }

void check(const char* call, int result) {
  if (result != 0) fail(call, error_code(result));
}

bool attempt(const char* call, int result) {
  if (result != 0) log(Log::kError, "%s: %s", call, std::strerror(error_code(result)));
  return result == 0;
}

bool got_event(const char* call, int result) {
  if (result != 0 && error_code(result) == EAGAIN) return false;
  check(call, result);
  return true;
}

void make_nonblocking(int fd) {
  check("fcntl", fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK));
}

Error destroy(ibv_context* context) {
  return {"ibv_close_device", error_code(ibv_close_device(context))};
}
Error destroy(ibv_comp_channel* channel) {
  return {"ibv_destroy_comp_channel", error_code(ibv_destroy_comp_channel(channel))};
}
Error destroy(ibv_cq* cq) { return {"ibv_destroy_cq", error_code(ibv_destroy_cq(cq))}; }
Error destroy(ibv_mr* mr) { return {"ibv_dereg_mr", error_code(ibv_dereg_mr(mr))}; }
Error destroy(ibv_mw* mw) { return {"ibv_dealloc_mw", error_code(ibv_dealloc_mw(mw))}; }
Error destroy(ibv_pd* pd) { return {"ibv_dealloc_pd", error_code(ibv_dealloc_pd(pd))}; }
Error destroy(ibv_qp* qp) { return {"ibv_destroy_qp", error_code(ibv_destroy_qp(qp))}; }
Error destroy(ibv_srq* srq) { return {"ibv_destroy_srq", error_code(ibv_destroy_srq(srq))}; }

Error destroy(rdma_cm_id* id) {
  id->context = nullptr;  // Should the id outlive its owner, its events must lead nowhere.
  return {"rdma_destroy_id", error_code(rdma_destroy_id(id))};
}

Error destroy(rdma_event_channel* channel) {
  rdma_destroy_event_channel(channel);
  return {"rdma_destroy_event_channel", 0};
}

}  // namespace daplrxe::verbs
