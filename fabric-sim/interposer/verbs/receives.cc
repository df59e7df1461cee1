// Receives on their way to a QP or an SRQ, and the action starve-recv, which keeps them from the
// device for a while so that the sender meets an empty queue.
#include <cstring>
#include <string>

#include "base/hints.h"
#include "interposer/agent.h"
#include "interposer/calls.h"
#include "interposer/verbs/causes.h"
#include "interposer/verbs/posts.h"
#include "interposer/verbs/queue_pairs.h"

namespace fabric::interposer {
namespace {

int post_to_device(const QpRecord& qp, ibv_recv_wr* requests, ibv_recv_wr** refused) {
  return qp.context->ops.post_recv(qp.raw, requests, refused);
}
int post_to_device(const SrqRecord& srq, ibv_recv_wr* requests, ibv_recv_wr** refused) {
  return srq.context->ops.post_srq_recv(srq.raw, requests, refused);
}

Instant hidden_until(const HiddenReceives::Receive& receive) {
  Instant latest = Instant::min();
  for (const board::Firing& firing : receive.firings) {
    const rules::Rule& rule = *firing.rule;
    const Instant due = rule.has(rules::Key::kBy) ? receive.since + rule.by : rules::kNever;
    latest = std::max(latest, std::min(due, run().holds_until(firing)));
  }
  return latest;
}

// Posts, in order, those that are due by `now`. Gives the time of the next.
template <typename Queue>
Instant reveal_due(Queue& queue, Instant now) {
  auto& receives = queue.hidden.receives;
  for (; !receives.empty(); receives.pop_front()) {
    HiddenReceives::Receive& receive = receives.front();
    if (const Instant due = hidden_until(receive); due > now) return due;
    ibv_recv_wr request{.wr_id = receive.wr_id,
                        .sg_list = receive.segments.data(),
                        .num_sge = static_cast<int>(receive.segments.size())};
    ibv_recv_wr* refused = nullptr;
    if (const int code = post_to_device(queue, &request, &refused)) {
      note(std::string("the device refused a receive that starve-recv had hidden: ") +
           std::strerror(std::abs(code)));
    }
  }
  queue.hidden.any = false;
  return rules::kNever;
}

template <typename Queue>
int post_or_hide(Queue& queue, const QpRecord* qp, const ibv_recv_wr& request) {
  const board::Firings firings =
      run().decide(transfer_site(rules::Point::kPostRecv, qp, rules::Op::kRecv));

  HiddenReceives& hidden = queue.hidden;
  if (firings.empty() && hidden.receives.empty()) {
    ibv_recv_wr single = request;
    single.next = nullptr;
    ibv_recv_wr* refused = nullptr;
    return post_to_device(queue, &single, &refused);
  }
  if (request.num_sge < 0) return EINVAL;
  if (hidden.receives.size() >= queue.receives.capacity) return ENOMEM;
  hidden.receives.push_back({.wr_id = request.wr_id,
                             .segments = {request.sg_list, request.sg_list + request.num_sge},
                             .firings = firings,
                             .since = Clock::now()});
  if (!hidden.any.exchange(true)) wake_agent();
  return 0;
}

bool keeps_slots(const QpRecord& qp) {
  return !qp.failed &&
         (imitates_hardware() || may_be_selected(&qp, rules::Point::kCompletion, rules::Op::kRecv));
}
// An XRC SRQ has no QPs, and so we never count its completions.
bool keeps_slots(const SrqRecord& srq) {
  return srq.queue_pairs != 0 && (imitates_hardware() || run().listens(rules::Point::kCompletion));
}

template <typename Queue>
FABRIC_RARE int post_each(Queue& queue, const QpRecord* qp, ibv_recv_wr* requests,
                          ibv_recv_wr** refused) {
  const Lock lock;
  for (ibv_recv_wr* request = requests; request != nullptr; request = request->next) {
    const bool full = keeps_slots(queue) && queue.receives.free_slots() == 0;
    if (const int code = full ? ENOMEM : post_or_hide(queue, qp, *request)) {
      *refused = request;
      explain_receive(queue, refused, code);
      return code;
    }
    queue.receives.posted.add(1);
  }
  return 0;
}

std::uint32_t length_of(const ibv_recv_wr* requests) {
  std::uint32_t count = 0;
  for (; requests != nullptr; requests = requests->next) ++count;
  return count;
}

// An SRQ has no QP of its own.
template <typename Queue>
int post_receives(Queue& queue, const QpRecord* qp, ibv_recv_wr* requests, ibv_recv_wr** refused) {
  // Counted first: once they are posted, another thread may reap them and reuse the list.
  const std::uint32_t count = length_of(requests);
  if (queue.hidden.any || may_be_selected(qp, rules::Point::kPostRecv, rules::Op::kRecv) ||
      (count > queue.receives.free_slots() && keeps_slots(queue))) {
    return post_each(queue, qp, requests, refused);
  }
  const int code = post_to_device(queue, requests, refused);
  if (code == 0) [[likely]] {
    queue.receives.posted.add(count);
    return 0;
  }
  if (refused != nullptr && *refused != nullptr) {  // a driver may refuse all, and name none
    queue.receives.posted.add(count - length_of(*refused));
  }
  explain_receive(queue, refused, code);
  return code;
}

}  // namespace

FABRIC_HOT int post_recv(ibv_qp* raw, ibv_recv_wr* requests, ibv_recv_wr** refused) {
  QpRecord* qp = qps.find(raw);
  touched_qp = qp;
  return intercept_post("ibv_post_recv", requests, refused, LinkOf{qp}, [&] {
    if (qp == nullptr) return contexts.find(raw->context)->ops.post_recv(raw, requests, refused);
    return post_receives(*qp, qp, requests, refused);
  });
}

int post_srq_recv(ibv_srq* raw, ibv_recv_wr* requests, ibv_recv_wr** refused) {
  return intercept_post("ibv_post_srq_recv", requests, refused, LinkOf{}, [&] {
    if (SrqRecord* srq = srqs.find(raw)) return post_receives(*srq, nullptr, requests, refused);
    return contexts.find(raw->context)->ops.post_srq_recv(raw, requests, refused);
  });
}

void reveal_receives(const Lock& /*lock*/, QpRecord& qp) { reveal_due(qp, rules::kNever); }

Instant tend_hidden_receives() {
  const Lock lock;
  const Instant now = Clock::now();
  Instant next = rules::kNever;
  const auto tend = [&](auto& queue) {
    if (queue.hidden.any) next = std::min(next, reveal_due(queue, now));
  };
  qps.for_each(tend);
  srqs.for_each(tend);
  return next;
}

}  // namespace fabric::interposer
