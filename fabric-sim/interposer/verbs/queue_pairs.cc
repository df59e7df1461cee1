// Hooks on the making, changing and destroying of QPs.
#include "interposer/verbs/queue_pairs.h"

#include <array>
#include <cmath>
#include <optional>

#include "interposer/addresses.h"
#include "interposer/check/verbs_work.h"
#include "interposer/loader/callers.h"
#include "interposer/loader/next.h"
#include "interposer/verbs/async_events.h"
#include "interposer/verbs/backlog.h"
#include "interposer/verbs/causes.h"
#include "interposer/verbs/device_faults.h"
#include "interposer/verbs/gids.h"
#include "interposer/verbs/lifetimes.h"
#include "interposer/verbs/limits.h"
#include "interposer/verbs/posts.h"

namespace fabric::interposer {
namespace {

using rules::Key;

// Keeps count of the QPs that stop a CQ or an SRQ from being destroyed.
void count_user(const QpRecord& qp, int change) {
  for (const ibv_cq* raw : {qp.send_cq, qp.recv_cq}) {
    if (CqRecord* cq = cqs.find(raw)) cq->queue_pairs += change;
  }
  if (SrqRecord* srq = srqs.find(qp.srq)) srq->queue_pairs += change;
}

void attach(QpRecord& qp) {
  qps_by_number.insert(number_key(*qp.context, qp.number), [&](QpRecord*& entry) { entry = &qp; });
  count_user(qp, +1);
}

void track_qp(ibv_qp* raw, const ibv_qp_cap& cap, bool signals_all,
              std::optional<std::uint64_t> send_ops) {
  ContextRecord* context = contexts.find(raw->context);
  if (context == nullptr) return;
  const Lock lock;
  QpRecord& tracked = qps.insert(handle_of(raw), [&](QpRecord& qp) {
    qp.raw = raw;
    qp.context = context;
    qp.send_cq = raw->send_cq;
    qp.recv_cq = raw->recv_cq;
    qp.srq = raw->srq;
    qp.number = raw->qp_num;
    qp.signals_all = signals_all;
    qp.cap = cap;
    qp.sends.capacity = cap.max_send_wr;
    qp.receives.capacity = cap.max_recv_wr;
    if (SrqRecord* srq = srqs.find(raw->srq)) qp.receives_from = &srq->receives;
    // The extended QP begins with the plain one.
    if (send_ops) qp.extended = wrap_extended_qp(*reinterpret_cast<ibv_qp_ex*>(raw), *send_ops);
    if (send_ops && check::checking()) qp.checked_batch = check::follow_batches(*raw);
  });
  attach(tracked);
  run().board().connections().forget(endpoint_of(raw->qp_num));
  touched_qp = &tracked;
}

template <typename Attr, typename Make>
ibv_qp* create_qp(const Attr* attr, std::optional<std::uint64_t> send_ops, Make make) {
  const ibv_qp_cap& cap = attr->cap;
  const auto create = [&]() -> ibv_qp* {
    if (exceeds(Key::kMaxQpWr, std::max(cap.max_send_wr, attr->srq ? 0 : cap.max_recv_wr)) ||
        exceeds(Key::kMaxSge, std::max(cap.max_send_sge, attr->srq ? 0 : cap.max_recv_sge))) {
      errno = EINVAL;
      return nullptr;
    }
    // An adapter that cannot flush refuses the QP. The rxe driver would, too, if it knew.
    if ((send_ops.value_or(0) & kWithFlush) != 0 && !on_kernel()) {
      errno = EOPNOTSUPP;
      return nullptr;
    }
    ibv_qp* raw = make();
    if (raw != nullptr) track_qp(raw, cap, attr->sq_sig_all != 0, send_ops);
    if (const QpRecord* qp = check::checking() ? qps.find(raw) : nullptr) check::made_qp(*qp);
    return raw;
  };
  return create_object("ibv_create_qp", Object::kQp, create, qp_bytes(cap, attr->srq != nullptr));
}

// sim's device does the equivalent by itself.
void adapt_timers(ibv_qp_attr& attr, int mask) {
  if (!on_kernel()) return;
  if ((mask & IBV_QP_RETRY_CNT) != 0 && attr.retry_cnt == 7 && on_soft_roce()) {
    attr.retry_cnt = 6;
    static constinit std::atomic<bool> noted{false};
    if (!noted.exchange(true)) note("retry_cnt 7 was lowered to 6: at 7 Soft-RoCE never gives up");
  }
  // The timeout is a power of two. Below 17 ms, a busy or emulated machine would miss it unaided.
  constexpr long kShortestTimeout = 12;
  if ((mask & IBV_QP_TIMEOUT) != 0 && attr.timeout > kShortestTimeout) {
    const long scaled = attr.timeout - std::lround(std::log2(run().settings().time_scale));
    attr.timeout = static_cast<std::uint8_t>(std::clamp(scaled, kShortestTimeout, 31L));
  }
}

board::Connection join_connection(const QpRecord& qp, const ibv_qp_attr& attr) {
  board::Connections& connections = run().board().connections();
  const board::Endpoint local = endpoint_of(qp.number);
  const std::uint32_t peer = peer_at(*reinterpret_cast<const in6_addr*>(attr.ah_attr.grh.dgid.raw));
  if (on_hca()) {  // where the nodes share one device, and so one set of QP numbers
    board::Connection link = connections.join(local, endpoint_of(attr.dest_qp_num));
    link.peer_node = peer;
    return link;
  }
  return peer != 0 ? connections.join(local, {peer, attr.dest_qp_num}) : connections.find(local);
}

void record_state(const QpRecord& qp, ibv_qp_state state, bool forged) {
  run().trace().write_detail({.kind = trace::Kind::kState,
                              .name = "qp",
                              .status = name_of(state),
                              .conn = qp.link().number,
                              .object = qp.number,
                              .forged = forged});
}

void enter_state(QpRecord& qp, const ibv_qp_attr& attr, int mask) {
  const Lock lock;
  if (attr.qp_state == IBV_QPS_RTR && (mask & IBV_QP_DEST_QPN) != 0) {
    qp.set_link(join_connection(qp, attr));
  }
  if (attr.qp_state != qp.state) record_state(qp, attr.qp_state, false);
  qp.state = attr.qp_state;

  if (attr.qp_state == IBV_QPS_RTS) offer_target(lock);
  if (attr.qp_state == IBV_QPS_RESET) {
    discard_completions(lock, qp);
    qp.hidden.receives.clear();
    qp.sends.clear();
    qp.unsignalled.clear();
    qp.receives_from->clear();
    qp.failed = false;
    qp.flush_recorded = false;
    qp.closed_by = trace::Code();
    qp.failed_on = nullptr;
    qp.set_link({});
    run().board().connections().forget(endpoint_of(qp.number));
  }
}

int modify_tracked(QpRecord& qp, ibv_qp_attr attr, int mask) {
  const bool moves = (mask & IBV_QP_STATE) != 0;
  const bool ends = moves && (attr.qp_state == IBV_QPS_ERR || attr.qp_state == IBV_QPS_RESET);
  if (!ends && device_lost()) return EIO;
  if ((mask & IBV_QP_AV) != 0 && !use_real_gid(attr.ah_attr)) return ENODATA;
  adapt_timers(attr, mask);
  if (moves && attr.qp_state == IBV_QPS_ERR && qp.hidden.any) reveal_receives(Lock(), qp);

  const Unobserved nested_calls;
  if (moves && attr.qp_state == IBV_QPS_ERR) note_closing(qp);
  if (moves && attr.qp_state == IBV_QPS_RTR && check::checking()) check::will_open_qp(qp);
  const int code = FABRIC_NEXT(ibv_modify_qp)(qp.raw, &attr, mask);
  if (code == 0 && moves) enter_state(qp, attr, mask);
  if (code == 0 && check::checking()) check::modified_qp(qp, attr, mask);
  return code;
}

}  // namespace

board::Endpoint endpoint_of(std::uint32_t qp_number) {
  return {.node = on_hca() ? 1 : run().node(), .qp = qp_number};
}

rules::Site transfer_site(rules::Point point, const QpRecord* qp, rules::Op op) {
  const board::Connection link = link_of(qp);
  rules::Site site = site_at(point, link);
  site.op = op;
  if (qp != nullptr) site.device = device_of(qp->context->raw->device);
  site.from = op == rules::Op::kRecv ? link.peer_node : site.node;
  site.to = op == rules::Op::kRecv ? site.node : link.peer_node;
  if (point == rules::Point::kRemoteAccess) site.node = site.to;  // the key's owner
  return site;
}

std::string_view name_of(ibv_qp_state state) {
  constexpr std::array<std::string_view, 7> kNames{"RESET", "INIT", "RTR", "RTS",
                                                   "SQD",   "SQE",  "ERR"};
  return state < kNames.size() ? kNames[state] : "UNKNOWN";
}

// librdmacm has a context of its own, and the QP may be of any.
void note_iwarp_connection(const Lock& /*lock*/, const ibv_context& device,
                           std::uint32_t qp_number) {
  contexts.for_each([&](const ContextRecord& context) {
    QpRecord* const* found = qps_by_number.find(number_key(context, qp_number));
    if (found == nullptr || context.raw->device != device.device) return;
    QpRecord& qp = **found;
    qp.set_link(run().board().connections().find(endpoint_of(qp_number)));
    if (qp.state < IBV_QPS_RTS) enter_state(qp, {.qp_state = IBV_QPS_RTS}, IBV_QP_STATE);
  });
}

void fail_qp(const Lock& lock, QpRecord& qp) {
  if (qp.state == IBV_QPS_ERR || qp.state == IBV_QPS_RESET) return;
  reveal_receives(lock, qp);
  ibv_qp_attr attr{.qp_state = IBV_QPS_ERR};
  if (FABRIC_NEXT(ibv_modify_qp)(qp.raw, &attr, IBV_QP_STATE) != 0) return;
  qp.state = IBV_QPS_ERR;
  record_state(qp, IBV_QPS_ERR, true);
}

void break_qp(const Lock& lock, QpRecord& qp, ibv_event_type cause) {
  raise_event(lock, *qp.context, {.element = {.qp = qp.raw}, .event_type = cause});
  fail_qp(lock, qp);
}

ibv_qp* create_qp_ex(ibv_context* context, ibv_qp_init_attr_ex* attr) {
  if (check::uses_destroyed("ibv_create_qp_ex", context, attr->send_cq, attr->recv_cq, attr->srq))
    return nullptr;
  const OnDevice on_device(context);
  const bool extended = (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0;
  return create_qp(attr, extended ? std::optional(attr->send_ops_flags) : std::nullopt,
                   [&] { return contexts.find(context)->create_qp_ex(context, attr); });
}

FABRIC_HOOK ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* attr) {
  if (check::uses_destroyed("ibv_create_qp", pd, attr->send_cq, attr->recv_cq, attr->srq))
    return nullptr;
  const OnDevice on_device(pd->context);
  return create_qp(attr, std::nullopt, [&] { return FABRIC_NEXT(ibv_create_qp)(pd, attr); });
}

FABRIC_HOOK int ibv_modify_qp(ibv_qp* raw, ibv_qp_attr* attr, int mask) {
  if (check::uses_destroyed("ibv_modify_qp", raw)) return EINVAL;
  const OnDevice on_device(raw->context);
  const InsideCm inside = inside_cm_if_caller();
  QpRecord* qp = qps.find(raw);
  touched_qp = qp;
  const auto modify = [&] {
    return qp != nullptr ? modify_tracked(*qp, *attr, mask)
                         : FABRIC_NEXT(ibv_modify_qp)(raw, attr, mask);
  };
  return intercept("ibv_modify_qp", modify, link_of(qp));
}

FABRIC_HOOK int ibv_query_qp(ibv_qp* raw, ibv_qp_attr* attr, int mask, ibv_qp_init_attr* init) {
  if (check::uses_destroyed("ibv_query_qp", raw)) return EINVAL;
  const OnDevice on_device(raw->context);
  const auto query = [&] { return FABRIC_NEXT(ibv_query_qp)(raw, attr, mask, init); };
  return intercept("ibv_query_qp", query, link_of(qps.find(raw)));
}

FABRIC_HOOK int ibv_destroy_qp(ibv_qp* raw) {
  const auto prepare = [](Lock& lock, QpRecord& qp) {
    qps_by_number.erase(number_key(*qp.context, qp.number));
    withdraw_events(lock, *qp.context, qp.raw, qp.async_events);
    discard_completions(lock, qp);
    qp.receives_from->clear();  // there is no knowing how many of an SRQ's receives go with it
    count_user(qp, -1);
    if (on_kernel()) run().board().connections().forget(endpoint_of(qp.number));
  };
  return destroy_object("ibv_destroy_qp", Object::kQp, raw, [&] {
    return qps.retire(
        handle_of(raw), prepare, [&] { return FABRIC_NEXT(ibv_destroy_qp)(raw); }, attach);
  });
}

}  // namespace fabric::interposer
