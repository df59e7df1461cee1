// The lives of verbs objects.
#include "interposer/check/verbs.h"

#include <sys/uio.h>
#include <unistd.h>

#include "interposer/check/heap_hooks.h"
#include "interposer/check/ledger.h"
#include "interposer/check/ordering.h"
#include "interposer/check/regions.h"
#include "interposer/check/tools.h"
#include "interposer/check/verbs_work.h"
#include "interposer/verbs/queue_pairs.h"

namespace fabric::interposer::check {
namespace {

// A GPU's memory has addresses too. Where the call is forbidden, we take it that there is none.
bool is_readable(const void* address) {
  char byte = 0;
  const iovec into{&byte, 1};
  const iovec from{const_cast<void*>(address), 1};
  const int callers_errno = errno;
  const bool readable = tool != Tool::kNone ||
                        ::process_vm_readv(::getpid(), &into, 1, &from, 1, 0) == 1 ||
                        errno != EFAULT;
  errno = callers_errno;
  return readable;
}

bool is_provided(const Session& session, const ibv_pd* pd) {
  return InsideProvider::active() || session->provided_pds.contains(pd);
}

void renew_link(Session& session, Endpoint& endpoint, const QpRecord& qp) {
  if (endpoint.link) close_link(session, *endpoint.link);
  endpoint.link = qp.raw->qp_type == IBV_QPT_UD ? std::make_shared<Link>()
                                                : open_link(session, endpoint_of(qp.number));
  endpoint.link->reliable = qp.raw->qp_type == IBV_QPT_RC;
  endpoint.link->send_slots = endpoint.sends.capacity;
  // There the kernel connects a QP, and we never learn to which.
  if (is_iwarp(qp.raw->context)) {
    endpoint.link->opening = endpoint.link->receiving = endpoint.link->connected = true;
  }
}

// Its completions may go with it, and the program take back any buffer of its SRQ.
void leave_queues(Session& session, Endpoint& endpoint) {
  break_endpoint(session, endpoint);
  if (endpoint.srq && endpoint.link->receiving) write_off(session, endpoint.srq->queue);
}

void forget_qp(Session& session, Endpoint& endpoint, const CallStack* stack) {
  // Soft-RoCE never raises the event, and a program can do no more than wait a while for it.
  const bool cannot_know = endpoint.broken && !on_hca() && !imitates_hardware();
  if (endpoint.srq && endpoint.link->receiving && !endpoint.saw_last_wqe && !cannot_know) {
    endpoint.srq->deserted = stack;
  }
  leave_queues(session, endpoint);
  close_link(session, *endpoint.link);
}

void enter_state(Session& session, Endpoint& endpoint, const QpRecord& qp,
                 const ibv_qp_attr& attr) {
  Link& link = *endpoint.link;
  if (attr.qp_state == IBV_QPS_RTR) {
    link.receiving = true;
    link.conn = qp.link().number;
    link.peer_node = qp.link().peer_node;
    if (qp.raw->qp_type != IBV_QPT_UD) {
      connect_link(session, link, {on_hca() ? 1 : link.peer_node, attr.dest_qp_num});
    }
  } else if (attr.qp_state == IBV_QPS_ERR) {
    break_endpoint(session, endpoint);
  } else if (attr.qp_state == IBV_QPS_RESET &&
             (link.receiving || endpoint.broken || endpoint.receives.receives != 0)) {
    leave_queues(session, endpoint);
    renew_link(session, endpoint, qp);
    endpoint.broken = endpoint.saw_last_wqe = false;
  }
}

}  // namespace

void opened(ibv_context& context) {
  [[maybe_unused]] static const bool once = (survive_forks(), find_tool(), true);
  watch_heap();
  wrap_data_path(context.ops);
}

void made_pd(const ibv_pd* pd) {
  if (const Session session; session && InsideProvider::active()) session->provided_pds.insert(pd);
}

void registered(const ibv_mr& mr, std::uint64_t iova, unsigned access) {
  watch_heap();
  const Region region{.range = Range::of(mr.addr, mr.length),
                      .iova = (access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : iova,
                      .context = mr.context,
                      .lkey = mr.lkey,
                      .rkey = mr.rkey,
                      .access = access,
                      .readable = (access & IBV_ACCESS_ON_DEMAND) == 0 && is_readable(mr.addr),
                      .registered = current_stack()};
  text_of(region.registered);  // now, since it may be wanted under the lock
  if (Session session; session) add_region(session, region);
}

void issued_key(std::uint32_t lkey) {
  if (const Session session; session) session->dead_regions.erase(lkey);
}

void deregistered(const ibv_mr& mr, bool for_good) {
  const CallStack* stack = for_good ? current_stack() : nullptr;
  if (Session session; session)
    remove_region(session, Range::of(mr.addr, mr.length), mr.lkey, stack);
}

void made_cq(const ibv_cq& cq) {
  const CallStack* stack = current_stack();
  const Session session;
  if (!session) return;
  std::shared_ptr<Collector>& collector = session->collectors[&cq];
  if (!collector) collector = std::make_shared<Collector>();
  collector->size = cq.cqe;
  collector->created = stack;
}

void made_srq(const ibv_srq& srq, std::uint32_t capacity) {
  const Session session;
  if (!session || is_provided(session, srq.pd)) return;
  std::shared_ptr<SharedQueue>& shared = session->shared_queues[&srq];
  if (!shared) shared = std::make_shared<SharedQueue>();
  shared->queue.capacity = capacity;
}

void made_qp(const QpRecord& qp) {
  const ibv_qp_type type = qp.raw->qp_type;
  Session session;
  if (!session || (type != IBV_QPT_RC && type != IBV_QPT_UC && type != IBV_QPT_UD)) return;
  // Another thread may have destroyed the last QP at this address, and be yet to tell us.
  if (const auto last = session->endpoints.extract(qp.raw))
    forget_qp(session, *last.mapped(), nullptr);
  const auto endpoint = std::make_shared<Endpoint>();
  endpoint->owner = qp.raw->context;
  endpoint->provided = is_provided(session, qp.raw->pd);
  endpoint->sends.capacity = qp.sends.capacity;
  endpoint->sends.collector = shared_in(session->collectors, qp.send_cq);
  endpoint->receives.capacity = qp.receives.capacity;
  endpoint->receives.collector = shared_in(session->collectors, qp.recv_cq);
  endpoint->receives.gets_datagrams = type == IBV_QPT_UD;
  // We would never see the completions of a CQ that a vendor's own library made.
  if (!endpoint->sends.collector || !endpoint->receives.collector) return;
  attach(*endpoint, shared_in(session->shared_queues, qp.srq));
  renew_link(session, *endpoint, qp);
  session->endpoints[qp.raw] = endpoint;
}

void will_open_qp(const QpRecord& qp) {
  const Session session;
  Endpoint* endpoint = session ? record_in(session->endpoints, qp.raw) : nullptr;
  if (endpoint != nullptr) endpoint->link->opening = true;
}

void modified_qp(const QpRecord& qp, const ibv_qp_attr& attr, int mask) {
  Session session;
  Endpoint* endpoint = session ? record_in(session->endpoints, qp.raw) : nullptr;
  if (endpoint == nullptr) return;
  if ((mask & IBV_QP_STATE) != 0) enter_state(session, *endpoint, qp, attr);
  Link& link = *endpoint->link;
  if ((mask & IBV_QP_MAX_QP_RD_ATOMIC) != 0) link.most_fetches = attr.max_rd_atomic;
  if ((mask & IBV_QP_MAX_DEST_RD_ATOMIC) != 0 && link.notice != nullptr) {
    link.notice->depth = attr.max_dest_rd_atomic;
  }
}

void closed(const ibv_context* context) {
  Session session;
  if (!session) return;
  std::erase_if(session->endpoints, [&](const auto& entry) {
    if (entry.second->owner == context) forget_qp(session, *entry.second, nullptr);
    return entry.second->owner == context;
  });
  std::vector<Region> left;
  session->regions.overlapping({0, ~std::uint64_t{0}}, [&](const Region& region, auto) {
    if (region.context == context) left.push_back(region);
  });
  for (const Region& region : left) remove_region(session, region.range, region.lkey, nullptr);
}

void destroyed(const void* object) {
  const CallStack* stack = current_stack();
  Session session;
  if (!session) return;
  if (const auto qp = session->endpoints.extract(object)) forget_qp(session, *qp.mapped(), stack);
  if (const auto srq = session->shared_queues.extract(object))
    write_off(session, srq.mapped()->queue);
  session->collectors.erase(object);
  session->provided_pds.erase(object);
}

}  // namespace fabric::interposer::check
