// Requests on their way to a send queue, in both forms of the call, and the action revoke-key.
#include "base/hints.h"
#include "interposer/calls.h"
#include "interposer/verbs/posts.h"
#include "interposer/verbs/queue_pairs.h"

namespace fabric::interposer {
namespace {

using rules::Op;

// The key to send. A revoked one keeps its index and loses its tag, which is just what a stale key
// looks like to the responder; so it is the device that refuses it, with all that follows.
std::uint32_t key_to_use(const QpRecord& qp, Op op, std::uint32_t rkey) {
  constexpr rules::Point kPoint = rules::Point::kRemoteAccess;
  const bool revoked =
      may_be_selected(&qp, kPoint, op) && !run().decide(transfer_site(kPoint, &qp, op)).empty();
  return revoked ? rkey ^ 0xff : rkey;
}

void check_key(const QpRecord& qp, ibv_send_wr& request) {
  switch (static_cast<int>(request.opcode)) {
    case kFlushOpcode:
    case kAtomicWriteOpcode:
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      request.wr.rdma.rkey = key_to_use(qp, Op::kWrite, request.wr.rdma.rkey);
      break;
    case IBV_WR_RDMA_READ:
      request.wr.rdma.rkey = key_to_use(qp, Op::kRead, request.wr.rdma.rkey);
      break;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      request.wr.atomic.rkey = key_to_use(qp, Op::kAtomic, request.wr.atomic.rkey);
      break;
    default: break;
  }
}

bool may_revoke(const QpRecord& qp) {
  constexpr rules::Point kPoint = rules::Point::kRemoteAccess;
  return run().listens(kPoint) &&
         (may_be_selected(&qp, kPoint, Op::kWrite) || may_be_selected(&qp, kPoint, Op::kRead) ||
          may_be_selected(&qp, kPoint, Op::kAtomic));
}

// One at a time, and from a copy, since the list is the program's.
FABRIC_RARE int post_with_keys_checked(const QpRecord& qp, ibv_send_wr* requests,
                                       ibv_send_wr** refused) {
  for (ibv_send_wr* request = requests; request != nullptr; request = request->next) {
    ibv_send_wr copy = *request;
    copy.next = nullptr;
    check_key(qp, copy);
    if (const int code = qp.context->ops.post_send(qp.raw, &copy, refused)) {
      *refused = request;
      return code;
    }
  }
  return 0;
}

// Stands in for one of the calls that start a request. Where there is a remote key, it is first.
template <auto builder, Op op, typename... Rest>
void wrap_remote(void (*&slot)(ibv_qp_ex*, std::uint32_t, Rest...)) {
  if (slot == nullptr) return;
  slot = [](ibv_qp_ex* raw, std::uint32_t rkey, Rest... rest) {
    QpRecord& qp = *qps.find(raw);
    qp.batch += qp.completions_of(raw->wr_flags);
    ((*qp.extended).*builder)(raw, key_to_use(qp, op, rkey), rest...);
  };
}

template <auto builder, typename... Rest>
void wrap_local(void (*&slot)(ibv_qp_ex*, Rest...)) {
  if (slot == nullptr) return;
  slot = [](ibv_qp_ex* raw, Rest... rest) {
    QpRecord& qp = *qps.find(raw);
    qp.batch += qp.completions_of(raw->wr_flags);
    ((*qp.extended).*builder)(raw, rest...);
  };
}

int wr_complete(ibv_qp_ex* raw) {
  QpRecord& qp = *qps.find(raw);
  bool reached = false;
  const auto complete = [&] {
    const std::uint32_t batch = qp.batch;
    reached = true;
    const int code = qp.extended->wr_complete(raw);
    if (code == 0) qp.sends.posted.add(batch);
    return code;
  };
  const int code = intercept("ibv_post_send", complete, qp.link());
  if (!reached) qp.extended->wr_abort(raw);
  return code;
}

void wr_start(ibv_qp_ex* raw) {
  QpRecord& qp = *qps.find(raw);
  qp.extended->wr_start(raw);
  // mlx5 sets this one afresh when the QP changes state.
  if (raw->wr_complete != wr_complete) [[unlikely]] {
    qp.extended->wr_complete = std::exchange(raw->wr_complete, wr_complete);
  }
  qp.batch = 0;
}

}  // namespace

FABRIC_HOT int post_send(ibv_qp* raw, ibv_send_wr* requests, ibv_send_wr** refused) {
  QpRecord* qp = qps.find(raw);
  touched_qp = qp;
  bool reached = false;
  const auto post = [&] {
    reached = true;
    if (qp == nullptr) return contexts.find(raw->context)->ops.post_send(raw, requests, refused);

    // Counted first: once they are posted, another thread may reap them and reuse the list.
    std::uint32_t count = 0;
    for (const ibv_send_wr* request = requests; request != nullptr; request = request->next) {
      count += qp->completions_of(request->send_flags);
    }
    const int code = may_revoke(*qp) ? post_with_keys_checked(*qp, requests, refused)
                                     : qp->context->ops.post_send(raw, requests, refused);
    if (code == 0) qp->sends.posted.add(count);
    return code;
  };
  const int code = intercept("ibv_post_send", post, link_of(qp));
  if (!reached && refused != nullptr) *refused = requests;
  return code;
}

std::unique_ptr<ExtendedQp> wrap_extended_qp(ibv_qp_ex& raw, std::uint64_t send_ops) {
  auto found = std::make_unique<ExtendedQp>(ExtendedQp{raw, {}});
  raw.wr_start = wr_start;
  raw.wr_complete = wr_complete;
  wrap_remote<&ibv_qp_ex::wr_rdma_write, Op::kWrite>(raw.wr_rdma_write);
  wrap_remote<&ibv_qp_ex::wr_rdma_write_imm, Op::kWrite>(raw.wr_rdma_write_imm);
  wrap_remote<&ibv_qp_ex::wr_rdma_read, Op::kRead>(raw.wr_rdma_read);
  wrap_remote<&ibv_qp_ex::wr_atomic_cmp_swp, Op::kAtomic>(raw.wr_atomic_cmp_swp);
  wrap_remote<&ibv_qp_ex::wr_atomic_fetch_add, Op::kAtomic>(raw.wr_atomic_fetch_add);
  wrap_local<&ibv_qp_ex::wr_send>(raw.wr_send);
  wrap_local<&ibv_qp_ex::wr_send_imm>(raw.wr_send_imm);
  wrap_local<&ibv_qp_ex::wr_send_inv>(raw.wr_send_inv);
  wrap_local<&ibv_qp_ex::wr_bind_mw>(raw.wr_bind_mw);
  wrap_local<&ibv_qp_ex::wr_local_inv>(raw.wr_local_inv);
  wrap_local<&ibv_qp_ex::wr_send_tso>(raw.wr_send_tso);

  // A driver that has agreed to one of these has a structure long enough for it.
  NewerSendOps& newer = newer_send_ops(raw);
  if ((send_ops & kWithAtomicWrite) != 0) {
    found->atomic_write = newer.atomic_write;
    wrap_remote<&NewerSendOps::atomic_write, Op::kWrite>(newer.atomic_write);
  }
  if ((send_ops & kWithFlush) != 0) {
    found->flush = newer.flush;
    wrap_remote<&NewerSendOps::flush, Op::kWrite>(newer.flush);
  }
  return found;
}

}  // namespace fabric::interposer
