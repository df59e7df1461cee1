// The commands for QPs, address handles and multicast groups.
#include <thread>

#include "base/hints.h"
#include "device/uabi/accelerator.h"
#include "device/uabi/objects.h"
#include "device/uabi/qp_attributes.h"
#include "device/uabi/uverbs.h"

namespace fabric::uabi {
namespace {

wire::Service service_of(unsigned qp_type) {
  switch (qp_type) {
    case IBV_QPT_RC: return wire::Service::kRc;
    case IBV_QPT_UC: return wire::Service::kUc;
    case IBV_QPT_UD: return wire::Service::kUd;
    default: refuse(EOPNOTSUPP, "unsupported", "the device has only RC, UC and UD QPs");
  }
}

// How mlx5 lays out a send queue. Each entry has room for the longest request that the QP could be
// given, in whole blocks of 64 bytes, and it is those blocks that max_qp_wr counts.
class SendBlocks {
 public:
  SendBlocks(const ib_uverbs_ex_create_qp& request, const board::Adapter& adapter)
      : header_(request.qp_type == IBV_QPT_UD ? 64 : 192),
        blocks_((header_ +
                 std::max(std::min(request.max_send_sge, adapter.max_sge) * 16,
                          request.max_inline_data == 0 ? 0 : request.max_inline_data + 4) +
                 63) /
                64),
        most_(adapter.max_qp_wr / blocks_) {}

  std::uint32_t most_requests() const { return most_; }
  std::uint32_t most_inline() const { return std::max(blocks_ * 64 - header_, 4U) - 4; }

 private:
  std::uint32_t header_;
  std::uint32_t blocks_;
  std::uint32_t most_;
};

// Queues are rounded up, but a program may ask again for whatever it was told that it got.
void keep_within_limits(ibv_qp_cap& got, const ib_uverbs_ex_create_qp& request,
                        const board::Adapter& adapter) {
  const SendBlocks blocks(request, adapter);
  got.max_send_wr =
      std::min(got.max_send_wr, adapter.send_blocks ? blocks.most_requests() : adapter.max_qp_wr);
  got.max_recv_wr = std::min(got.max_recv_wr, adapter.max_qp_wr);
  got.max_inline_data = std::min(got.max_inline_data, adapter.max_inline);
  if (adapter.send_blocks)
    got.max_inline_data = std::min(got.max_inline_data, blocks.most_inline());
}

ibv_qp_cap capacities_of(const ib_uverbs_ex_create_qp& request, const board::Adapter& adapter) {
  const bool receives = request.is_srq == 0;
  within("max_inline_data", request.max_inline_data, adapter.max_inline);
  if (adapter.send_blocks) {
    within("max_send_wr, with that many segments and inline bytes,", request.max_send_wr,
           SendBlocks(request, adapter).most_requests());
  }
  return {within("max_send_wr", request.max_send_wr, adapter.max_qp_wr),
          receives ? within("max_recv_wr", request.max_recv_wr, adapter.max_qp_wr) : 0,
          within("max_send_sge", request.max_send_sge, adapter.max_sge),
          receives ? within("max_recv_sge", request.max_recv_sge, adapter.max_sge) : 0,
          request.max_inline_data};
}

std::unique_ptr<RxeReceiveQueue> make_receive_queue(Context& context, ibv_qp_cap& wanted) {
  auto queue =
      std::make_unique<RxeReceiveQueue>(context.arena(), wanted.max_recv_wr, wanted.max_recv_sge,
                                        context.engine().profile().exact_queue_sizes);
  wanted.max_recv_wr = queue->capacity();
  wanted.max_recv_sge = queue->max_segments();
  return queue;
}

template <typename Response>
void store_capacities(Response& response, const ibv_qp_cap& capacities) {
  response.max_send_wr = capacities.max_send_wr;
  response.max_recv_wr = capacities.max_recv_wr;
  response.max_send_sge = capacities.max_send_sge;
  response.max_recv_sge = capacities.max_recv_sge;
  response.max_inline_data = capacities.max_inline_data;
}

void require_unreliable_qps(Context& context) {
  if (!context.engine().adapter().kind().has_unreliable_qps) {
    refuse(EOPNOTSUPP, "unsupported", "iWARP has only RC, and no UC, UD or address handles");
  }
}

// Linux waits a second for ARP. The lock is given up meanwhile, so objects that were looked up
// before may be gone afterwards.
engine::Path resolve_neighbour(Context& context, const ibv_ah_attr& address) {
  engine::Engine& engine = context.engine();
  const board::Run& run = engine.run();
  engine::Path path = engine::resolve_path(run.settings(), run.node(), context.device(), address);
  if (engine.finds_neighbour(path)) return path;

  const Duration wait = engine.timers().scaled(std::chrono::seconds(1));
  context.progress().unlock();
  std::this_thread::sleep_for(wait);
  context.progress().lock();
  if (engine.finds_neighbour(path)) return path;
  refuse(ETIMEDOUT, "no-answer", "the address of node ", path.envelope.to.node,
         " did not resolve: that node or the link is down");
}

}  // namespace

QpObject::QpObject(Context& context, const ib_uverbs_ex_create_qp& request)
    : Eventful(kKind, context, request.user_handle),
      engine(context.engine()),
      pd(&context.get<Pd>(request.pd_handle)),
      send_cq(&context.get<CqObject>(request.send_cq_handle)),
      receive_cq(&context.get<CqObject>(request.recv_cq_handle)),
      srq(request.is_srq != 0 ? &context.get<SrqObject>(request.srq_handle) : nullptr),
      capacities(capacities_of(request, engine.adapter())),
      receives(srq ? nullptr : make_receive_queue(context, capacities)),
      sends(context.arena(), capacities, engine.profile().exact_queue_sizes),
      adapter(engine, {.device = context.device(),
                       .service = service_of(request.qp_type),
                       .domain = pd->domain(),
                       .receive_domain = (srq ? srq->pd : pd)->domain(),
                       .sends = sends,
                       .receives = srq ? *srq : *receives,
                       .send_cq = *send_cq,
                       .receive_cq = *receive_cq,
                       .shared_receives = static_cast<bool>(srq),
                       .signal_all = request.sq_sig_all != 0,
                       .raise = [this](ibv_event_type type) { post_event(type); }}) {
  keep_within_limits(capacities, request, engine.adapter());
}

void create_qp(Context& context, const ib_uverbs_create_qp& request, Reply& reply) {
  // The extended request is the classic one without its first member, and with more at the end.
  ib_uverbs_ex_create_qp extended;
  load(std::as_bytes(std::span(&request, 1)).subspan(sizeof request.response), extended, 0);
  create_qp_extended(context, extended, reply);
}

void create_qp_extended(Context& context, const ib_uverbs_ex_create_qp& request, Reply& reply) {
  require(request.comp_mask == 0 && request.create_flags == 0, EOPNOTSUPP);
  // A type that is not there outranks whatever else is wrong.
  if (service_of(request.qp_type) != wire::Service::kRc) require_unreliable_qps(context);
  auto qp = std::make_unique<QpObject>(context, request);
  ib_uverbs_ex_create_qp_resp response{.base = {qp->handle, wire::raw(qp->adapter.number())},
                                       .response_length = sizeof response};
  store_capacities(response.base, qp->capacities);
  if (reply.is_extended()) {
    reply.core(response);
  } else {
    reply.core(response.base);
  }
  reply.driver(
      rxe_create_qp_resp{qp->receives ? qp->receives->location() : mminfo{}, qp->sends.location()});
  accelerate_cq(context, qp->send_cq->user_handle);
  accelerate_cq(context, qp->receive_cq->user_handle);
  context.add(std::move(qp));
}

void modify_qp(Context& context, const ib_uverbs_modify_qp& request, Reply& /*reply*/) {
  const auto open = context.shared_from_this();  // Even if another thread closes it meanwhile
  require((request.attr_mask & IBV_QP_STATE) == 0 || request.qp_state <= IBV_QPS_ERR);
  ibv_qp_attr wanted{.en_sqd_async_notify = request.en_sqd_async_notify};
  copy_qp_attributes(wanted, request);
  copy_address(wanted.ah_attr, request.dest);
  if ((request.attr_mask & IBV_QP_AV) != 0 && !context.engine().adapter().kind().over_tcp) {
    resolve_neighbour(context, wanted.ah_attr);
  }
  context.get<QpObject>(request.qp_handle).adapter.modify(wanted, request.attr_mask);
}

void query_qp(Context& context, const ib_uverbs_query_qp& request, Reply& reply) {
  QpObject& qp = context.get<QpObject>(request.qp_handle);
  const ibv_qp_attr attributes = qp.adapter.transport().query();
  ib_uverbs_query_qp_resp response{.sq_draining = attributes.sq_draining,
                                   .sq_sig_all = qp.adapter.transport().setup.signal_all};
  copy_qp_attributes(response, attributes);
  copy_address(response.dest, attributes.ah_attr);
  store_capacities(response, qp.capacities);
  reply.core(response);
}

void destroy_qp(Context& context, const ib_uverbs_destroy_qp& request, Reply& reply) {
  const QpObject& qp = context.get_unused<QpObject>(request.qp_handle);
  reply.core(ib_uverbs_destroy_qp_resp{qp.async_events.reported()});
  context.remove(qp);
}

// The requests are in the ring already. This is only the doorbell.
void post_send(Context& context, const ib_uverbs_post_send& request, Reply& /*reply*/) {
  require(request.wr_count == 0, EOPNOTSUPP);
  context.progress().note_doorbell();
  if (!context.get<QpObject>(request.qp_handle).adapter.ring_doorbell()) {
    throw Refusal{EINVAL, "a send was posted to a QP that has not reached RTS", "wrong-state"};
  }
}

void create_ah(Context& context, const ib_uverbs_create_ah& request, Reply& reply) {
  const auto open = context.shared_from_this();
  require_unreliable_qps(context);
  ibv_ah_attr address{};
  copy_address(address, request.attr);
  const engine::Path path = resolve_neighbour(context, address);
  auto ah = std::make_unique<Ah>(context.get<Pd>(request.pd_handle), context.engine(), path);
  reply.core(ib_uverbs_create_ah_resp{ah->handle});
  reply.driver(RxeCreateAhResponse{ah->number, 0});
  context.add(std::move(ah));
}

void destroy_ah(Context& context, const ib_uverbs_destroy_ah& request, Reply& /*reply*/) {
  context.remove(context.get_unused<Ah>(request.ah_handle));
}

void attach_mcast(Context& context, const ib_uverbs_attach_mcast& request, Reply& /*reply*/) {
  if (context.engine().adapter().kind().has_lids && !link::is_multicast_lid(request.mlid)) {
    refuse(EINVAL, "bad-address", "LID ", request.mlid, " is not a multicast LID");
  }
  context.engine().attach(context.get<QpObject>(request.qp_handle).adapter,
                          wire::Gid::from(request.gid));
}

void detach_mcast(Context& context, const ib_uverbs_detach_mcast& request, Reply& /*reply*/) {
  context.engine().detach(context.get<QpObject>(request.qp_handle).adapter,
                          wire::Gid::from(request.gid));
}

}  // namespace fabric::uabi
