#include "device/uabi/accelerator.h"

#include "base/hints.h"
#include "device/uabi/kernel.h"

namespace fabric::uabi {
namespace {

Context& context_of(const ibv_context* verbs) {
  return static_cast<Context&>(*Descriptors::find(verbs->cmd_fd));
}

FABRIC_HOT int poll_cq(ibv_cq* cq, int most, ibv_wc* completions) {
  Context& context = context_of(cq->context);
  const auto poll = context.driver_calls().poll_cq;
  int count = poll(cq, most, completions);
  if (Descriptors::is_inherited(context)) return count;
  if (count == 0 && context.progress().on_empty_poll()) count = poll(cq, most, completions);
  if (count > 0) context.progress().on_completions();
  return count;
}

// Success leaves the CQ locked, so this cannot wait afterwards as poll_cq() may.
int start_poll(ibv_cq_ex* cq, ibv_poll_cq_attr* attributes) {
  Context& context = context_of(cq->context);
  const auto start = context.driver_calls().start_poll;
  int result = start(cq, attributes);
  if (result == ENOENT && !Descriptors::is_inherited(context) &&
      context.progress().on_empty_poll()) {
    result = start(cq, attributes);
  }
  tell_tsan_acquire();
  return result;
}

FABRIC_HOT int post_recv(ibv_qp* qp, ibv_recv_wr* first, ibv_recv_wr** refused) {
  Context& context = context_of(qp->context);
  tell_tsan_release();
  const int result = context.driver_calls().post_recv(qp, first, refused);
  if (!Descriptors::is_inherited(context)) {
    context.progress().on_receives_posted(wire::QpNumber{qp->qp_num});
  }
  return result;
}

}  // namespace

void accelerate_context(Context& context, std::uint64_t cq) {
  if (!context.kernel().accelerates()) return;
  context.progress().trust_receive_hook();
  DriverCalls& calls = context.driver_calls();
  if (calls.poll_cq != nullptr) return;
  ibv_context_ops& table = reinterpret_cast<ibv_cq*>(cq)->context->ops;
  calls.poll_cq = std::exchange(table.poll_cq, poll_cq);
  calls.post_recv = std::exchange(table.post_recv, post_recv);
}

void accelerate_cq(Context& context, std::uint64_t cq) {
  if (!context.kernel().accelerates()) return;
  // The driver makes every CQ large enough to be an extended one, and leaves the rest zero.
  auto& function = reinterpret_cast<ibv_cq_ex*>(cq)->start_poll;
  auto& original = context.driver_calls().start_poll;
  if (function == nullptr || (original != nullptr && function != original)) return;
  original = std::exchange(function, start_poll);
}

}  // namespace fabric::uabi
