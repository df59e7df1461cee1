// Requests on their way to a send queue, in both forms of the call: the slots that they take
// (see slots.h), and the action revoke-key.
#include <algorithm>
#include <array>

#include "base/hints.h"
#include "interposer/calls.h"
#include "interposer/check/graveyard.h"
#include "interposer/check/verbs_work.h"
#include "interposer/verbs/causes.h"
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

bool may_keep_sends(const QpRecord& qp) {
  constexpr rules::Point kPoint = rules::Point::kCompletion;
  return run().listens(kPoint) && !qp.failed &&
         std::ranges::any_of(std::array{Op::kSend, Op::kWrite, Op::kRead, Op::kAtomic, Op::kBind},
                             [&](Op op) { return may_be_selected(&qp, kPoint, op); });
}

// Whether so many more signalled requests would take slots that only polling frees.
bool overfills(const QpRecord& qp, std::uint32_t signalled) {
  return signalled > qp.sends.free_slots() && !qp.failed && imitates_hardware();
}

std::uint32_t free_slots(QpRecord& qp) {
  return qp.sends.free_slots(qp.unsignalled.count(qp.sends));
}

std::uint32_t completions_of(const QpRecord& qp, const ibv_send_wr* requests) {
  std::uint32_t count = 0;
  for (; requests != nullptr; requests = requests->next)
    count += qp.completions_of(requests->send_flags);
  return count;
}

int post_and_count(QpRecord& qp, ibv_send_wr* requests, ibv_send_wr** refused) {
  // Counted first: once they are posted, another thread may reap them and reuse the list.
  const std::uint32_t count = completions_of(qp, requests);
  const int code = qp.context->ops.post_send(qp.raw, requests, refused);
  if (code == 0) [[likely]] {
    qp.sends.posted.add(count);
  } else if (refused != nullptr && *refused != nullptr) {  // a driver may refuse all, and name none
    qp.sends.posted.add(count - completions_of(qp, *refused));
  }
  return code;
}

// Posts as many as there are slots for. It works on a copy, since the list is the program's. The
// copy goes to the device whole, unless each key is to be judged only when its turn comes.
FABRIC_RARE int post_through_rules(QpRecord& qp, ibv_send_wr* requests, ibv_send_wr** refused) {
  const bool counts_slots = may_keep_sends(qp) || overfills(qp, completions_of(qp, requests));
  const bool is_one_signalled = requests != nullptr && requests->next == nullptr &&
                                qp.completions_of(requests->send_flags) != 0;
  if (!may_revoke(qp) && (!counts_slots || (is_one_signalled && free_slots(qp) != 0)))
    return post_and_count(qp, requests, refused);
  std::vector<ibv_send_wr> copies;
  while (requests != nullptr) {
    const std::uint32_t room = counts_slots ? free_slots(qp) : Tally::kUnknown;
    const std::uint32_t most = may_revoke(qp) ? std::min(room, 1U) : room;
    copies.clear();
    for (const ibv_send_wr* next = requests; next != nullptr && copies.size() < most;
         next = next->next) {
      check_key(qp, copies.emplace_back(*next));
    }
    if (copies.empty()) {
      *refused = requests;
      return ENOMEM;
    }
    ibv_send_wr* const rest = std::exchange(copies.back().next, nullptr);
    for (std::size_t i = 1; i < copies.size(); ++i) copies[i - 1].next = &copies[i];

    std::uint32_t signalled = qp.sends.posted.value();
    ibv_send_wr* unposted = nullptr;
    const int code = post_and_count(qp, copies.data(), &unposted);
    if (code != 0 && unposted == nullptr) unposted = copies.data();
    for (const ibv_send_wr* copy = copies.data(); copy != unposted; copy = copy->next) {
      if (qp.completions_of(copy->send_flags) != 0) {
        ++signalled;
      } else if (counts_slots) {
        qp.unsignalled.add(qp.sends, signalled);
      }
      if (code != 0) requests = requests->next;
    }
    if (code != 0) {
      *refused = requests;
      return code;
    }
    requests = rest;
  }
  return 0;
}

void add_to_batch(QpRecord& qp, unsigned flags) {
  if (qp.completions_of(flags) != 0) {
    ++qp.batch;
  } else if (qp.batch_counts_slots) {
    qp.batch_unsignalled.push_back(qp.batch);
  }
}

// The batch is another thread's as soon as the driver has it.
FABRIC_RARE int complete_counting_slots(QpRecord& qp, ibv_qp_ex* raw) {
  const std::vector<std::uint32_t> unsignalled = std::move(qp.batch_unsignalled);
  const std::uint32_t before = qp.sends.posted.value();
  const std::uint32_t signalled = qp.batch;
  if (const int code = qp.extended->wr_complete(raw)) return code;
  qp.sends.posted.add(signalled);
  for (const std::uint32_t after : unsignalled) qp.unsignalled.add(qp.sends, before + after);
  return 0;
}

// Stands in for one of the calls that start a request. Where there is a remote key, it is first.
template <auto builder, Op op, check::Op checked_op, typename... Rest>
void wrap_remote(void (*&slot)(ibv_qp_ex*, std::uint32_t, std::uint64_t, Rest...)) {
  if (slot == nullptr) return;
  slot = [](ibv_qp_ex* raw, std::uint32_t rkey, std::uint64_t remote, Rest... rest) {
    QpRecord& qp = *qps.find(raw);
    add_to_batch(qp, raw->wr_flags);
    if (qp.checked_batch) qp.checked_batch->add(qp, checked_op, rkey, remote);
    ((*qp.extended).*builder)(raw, key_to_use(qp, op, rkey), remote, rest...);
  };
}

template <auto builder, check::Op checked_op, typename... Rest>
void wrap_local(void (*&slot)(ibv_qp_ex*, Rest...)) {
  if (slot == nullptr) return;
  slot = [](ibv_qp_ex* raw, Rest... rest) {
    QpRecord& qp = *qps.find(raw);
    add_to_batch(qp, raw->wr_flags);
    if (qp.checked_batch) qp.checked_batch->add(qp, checked_op);
    ((*qp.extended).*builder)(raw, rest...);
  };
}

int complete_batch(QpRecord& qp, ibv_qp_ex* raw) {
  bool reached = false;
  const auto complete = [&] {
    if (overfills(qp, qp.batch)) return ENOMEM;
    if (qp.batch_counts_slots) [[unlikely]] {
      if (qp.batch + qp.batch_unsignalled.size() > free_slots(qp)) return ENOMEM;
      reached = true;
      return complete_counting_slots(qp, raw);
    }
    const std::uint32_t batch = qp.batch;
    reached = true;
    const int code = qp.extended->wr_complete(raw);
    if (code == 0) qp.sends.posted.add(batch);
    return code;
  };
  const auto explained = [&] {
    const int code = complete();
    if (code != 0) [[unlikely]]
      explain_batch(qp, code);
    return code;
  };
  const int code = intercept("ibv_post_send", explained, qp.link());
  if (!reached) qp.extended->wr_abort(raw);
  return code;
}

FABRIC_RARE int complete_checked_batch(QpRecord& qp, ibv_qp_ex* raw) {
  check::Post post;
  qp.checked_batch->enter(*qp.raw, post);
  const int code = complete_batch(qp, raw);
  post.end(code == 0 ? check::Post::kAll : 0);
  return code;
}

int wr_complete(ibv_qp_ex* raw) {
  QpRecord& qp = *qps.find(raw);
  return qp.checked_batch ? complete_checked_batch(qp, raw) : complete_batch(qp, raw);
}

void wr_start(ibv_qp_ex* raw) {
  QpRecord* found = qps.find(raw);
  // This call cannot fail, and those that follow it would write to a queue that is gone.
  if (found == nullptr && check::uses_destroyed("ibv_wr_start", raw)) std::abort();
  QpRecord& qp = *found;
  qp.extended->wr_start(raw);
  if (qp.checked_batch) qp.checked_batch->clear();
  // mlx5 sets this one afresh when the QP changes state.
  if (raw->wr_complete != wr_complete) [[unlikely]] {
    qp.extended->wr_complete = std::exchange(raw->wr_complete, wr_complete);
  }
  qp.batch = 0;
  qp.batch_counts_slots = may_keep_sends(qp);
  if (qp.batch_counts_slots) qp.batch_unsignalled.clear();
}

}  // namespace

FABRIC_HOT int post_send(ibv_qp* raw, ibv_send_wr* requests, ibv_send_wr** refused) {
  QpRecord* qp = qps.find(raw);
  touched_qp = qp;
  return intercept_post("ibv_post_send", requests, refused, LinkOf{qp}, [&] {
    if (qp == nullptr) return contexts.find(raw->context)->ops.post_send(raw, requests, refused);
    const bool ruled = run().listens(rules::Point::kRemoteAccess) ||
                       run().listens(rules::Point::kCompletion) ||
                       overfills(*qp, completions_of(*qp, requests));
    const int code =
        ruled ? post_through_rules(*qp, requests, refused) : post_and_count(*qp, requests, refused);
    if (code != 0) [[unlikely]]
      explain_send(*qp, refused, code);
    return code;
  });
}

int bind_mw(ibv_qp* raw, ibv_mw* mw, ibv_mw_bind* bind) {
  QpRecord* qp = qps.find(raw);
  const auto post = [&] {
    const int code = contexts.find(raw->context)->ops.bind_mw(raw, mw, bind);
    if (code == 0 && qp != nullptr) qp->sends.posted.add(qp->completions_of(bind->send_flags));
    return code;
  };
  return intercept("ibv_bind_mw", post, link_of(qp));
}

std::unique_ptr<ExtendedQp> wrap_extended_qp(ibv_qp_ex& raw, std::uint64_t send_ops) {
  auto found = std::make_unique<ExtendedQp>(ExtendedQp{raw, {}});
  raw.wr_start = wr_start;
  raw.wr_complete = wr_complete;
  wrap_remote<&ibv_qp_ex::wr_rdma_write, Op::kWrite, check::Op::kWrite>(raw.wr_rdma_write);
  wrap_remote<&ibv_qp_ex::wr_rdma_write_imm, Op::kWrite, check::Op::kWriteImmediate>(
      raw.wr_rdma_write_imm);
  wrap_remote<&ibv_qp_ex::wr_rdma_read, Op::kRead, check::Op::kRead>(raw.wr_rdma_read);
  wrap_remote<&ibv_qp_ex::wr_atomic_cmp_swp, Op::kAtomic, check::Op::kAtomic>(
      raw.wr_atomic_cmp_swp);
  wrap_remote<&ibv_qp_ex::wr_atomic_fetch_add, Op::kAtomic, check::Op::kAtomic>(
      raw.wr_atomic_fetch_add);
  wrap_local<&ibv_qp_ex::wr_send, check::Op::kSend>(raw.wr_send);
  wrap_local<&ibv_qp_ex::wr_send_imm, check::Op::kSend>(raw.wr_send_imm);
  wrap_local<&ibv_qp_ex::wr_send_inv, check::Op::kSend>(raw.wr_send_inv);
  wrap_local<&ibv_qp_ex::wr_bind_mw, check::Op::kOther>(raw.wr_bind_mw);
  wrap_local<&ibv_qp_ex::wr_local_inv, check::Op::kOther>(raw.wr_local_inv);
  wrap_local<&ibv_qp_ex::wr_send_tso, check::Op::kOther>(raw.wr_send_tso);

  // A driver that has agreed to one of these has a structure long enough for it.
  NewerSendOps& newer = newer_send_ops(raw);
  if ((send_ops & kWithAtomicWrite) != 0) {
    found->atomic_write = newer.atomic_write;
    wrap_remote<&NewerSendOps::atomic_write, Op::kWrite, check::Op::kAtomicWrite>(
        newer.atomic_write);
  }
  if ((send_ops & kWithFlush) != 0) {
    found->flush = newer.flush;
    wrap_remote<&NewerSendOps::flush, Op::kWrite, check::Op::kOther>(newer.flush);
  }
  return found;
}

}  // namespace fabric::interposer
