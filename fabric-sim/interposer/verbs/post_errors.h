// On sim, rdma-core's rxe driver checks a send before the device sees it. These stand directly
// above that driver, and turn its refusals into those of mlx5.
#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <cerrno>

#include "base/hints.h"
#include "interposer/devices.h"
#include "interposer/process.h"
#include "shared/board/misaligned.h"

namespace fabric::interposer {

class PostErrors {
 public:
  static void adapt(ibv_context& context) {
    if (!imitates_hardware()) return;
    driver_post_ = std::exchange(context.ops.post_send, post);
    if (verbs_context* extended = verbs_get_ctx_op(&context, create_qp_ex)) {
      driver_create_ = std::exchange(extended->create_qp_ex, create);
    }
  }

 private:
  static ibv_qp* create(ibv_context* context, ibv_qp_init_attr_ex* wanted) {
    ibv_qp* qp = driver_create_.load()(context, wanted);
    if (qp != nullptr && (wanted->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0) {
      driver_complete_ = std::exchange(reinterpret_cast<ibv_qp_ex*>(qp)->wr_complete, complete);
    }
    return qp;
  }

  static int post(ibv_qp* qp, ibv_send_wr* requests, ibv_send_wr** refused) {
    const int code = driver_post_.load(std::memory_order_relaxed)(qp, requests, refused);
    return code == EINVAL && refused != nullptr ? reconsider(qp, requests, refused) : code;
  }

  FABRIC_RARE static int reconsider(ibv_qp* qp, ibv_send_wr* requests, ibv_send_wr** refused) {
    // On iWARP a QP reaches RTS unknown to the library, but only a refused doorbell names no
    // request.
    if (is_iwarp(qp->context) ? *refused == nullptr : qp->state < IBV_QPS_RTS) {
      *refused = requests;
      return ENOMEM;
    }
    ibv_send_wr* request = *refused;
    if (request == nullptr || request->opcode == IBV_WR_BIND_MW) return EINVAL;
    const bool atomic = request->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
                        request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
    if (!atomic) return ENOMEM;  // Too many segments, or too much inline data
    if (request->wr.atomic.remote_addr % 8 == 0) return EINVAL;

    ibv_send_wr aligned = *request;
    aligned.next = nullptr;
    aligned.wr.atomic.remote_addr -= aligned.wr.atomic.remote_addr % 8;
    aligned.send_flags |= board::kSendMisaligned;
    ibv_send_wr* rest = request->next;  // Once it is posted, another thread may reuse the list.
    if (const int code = post(qp, &aligned, refused)) {
      *refused = request;
      return code;
    }
    return rest != nullptr ? post(qp, rest, refused) : 0;
  }

  static int complete(ibv_qp_ex* qp) {
    const int code = driver_complete_.load(std::memory_order_relaxed)(qp);
    return code == ENOSPC ? ENOMEM : code;
  }

  static constinit inline std::atomic<decltype(&create)> driver_create_ = nullptr;
  static constinit inline std::atomic<decltype(&post)> driver_post_ = nullptr;
  static constinit inline std::atomic<decltype(&complete)> driver_complete_ = nullptr;
};

}  // namespace fabric::interposer
