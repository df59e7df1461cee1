// The rdma_cm calls that the provider makes.
#include "verbs/cm.h"

namespace daplrxe::verbs {
namespace {

rdma_conn_param parameters_of(const Offer& offer, Bytes data) {
  return {.private_data = data.data(),
          .private_data_len = static_cast<uint8_t>(data.size()),
          .responder_resources = offer.reads.in,
          .initiator_depth = offer.reads.out,
          .flow_control = 1,
          .retry_count = offer.retries,
          .rnr_retry_count = offer.rnr_retries,
          .srq = offer.shared_receives,
          .qp_num = offer.qp_number};
}

}  // namespace

CmId::CmId(const CmChannel& channel) {
  rdma_cm_id* id = nullptr;
  check("rdma_create_id", rdma_create_id(channel.get(), &id, nullptr, RDMA_PS_TCP));
  id_ = Owned(id);
}

Address CmId::local_address() const {
  return Address::from(rdma_get_local_addr(id_.get())).value_or(Address());
}

Address CmId::remote_address() const {
  return Address::from(rdma_get_peer_addr(id_.get())).value_or(Address());
}

void CmId::bind(Address address) {
  check("rdma_bind_addr", rdma_bind_addr(id_.get(), address.get()));
}

void CmId::listen() {
  constexpr int kLargestBacklog = 0;  // The real backlog is the length of the consumer's EVD.
  check("rdma_listen", rdma_listen(id_.get(), kLargestBacklog));
}

void CmId::resolve_address(std::optional<Address> source, Address destination, int timeout_ms) {
  check("rdma_resolve_addr", rdma_resolve_addr(id_.get(), source ? source->get() : nullptr,
                                               destination.get(), timeout_ms));
}

void CmId::resolve_route(int timeout_ms) {
  check("rdma_resolve_route", rdma_resolve_route(id_.get(), timeout_ms));
}

void CmId::connect(const Offer& offer, Bytes data) {
  rdma_conn_param parameters = parameters_of(offer, data);
  check("rdma_connect", rdma_connect(id_.get(), &parameters));
}

void CmId::accept(const Offer& offer, Bytes data) {
  rdma_conn_param parameters = parameters_of(offer, data);
  check("rdma_accept", rdma_accept(id_.get(), &parameters));
}

void CmId::establish() { check("rdma_establish", rdma_establish(id_.get())); }

QpChange CmId::change_for(ibv_qp_state state) const {
  QpChange change{.attributes = {.qp_state = state}};
  check("rdma_init_qp_attr", rdma_init_qp_attr(id_.get(), &change.attributes, &change.mask));
  return change;
}

bool CmId::reject(Bytes data) {
  return attempt("rdma_reject",
                 rdma_reject(id_.get(), data.data(), static_cast<uint8_t>(data.size())));
}

bool CmId::disconnect() { return attempt("rdma_disconnect", rdma_disconnect(id_.get())); }

void CmId::notify_established() {
  // EISCONN is usual: the peer's confirmation came in the meantime.
  rdma_notify(id_.get(), IBV_EVENT_COMM_EST);
}

CmChannel::CmChannel() : channel_("rdma_create_event_channel", rdma_create_event_channel()) {
  make_nonblocking(fd());
}

std::optional<CmEvent> CmChannel::next_event() {
  rdma_cm_event* raw = nullptr;
  if (!got_event("rdma_get_cm_event", rdma_get_cm_event(get(), &raw))) return std::nullopt;
  const rdma_conn_param& peer = raw->param.conn;
  CmEvent event{.type = raw->event,
                .status = raw->status,
                .owner = raw->id->context,
                .reads = {peer.responder_resources, peer.initiator_depth}};
  event.data.append({static_cast<const uint8_t*>(peer.private_data), peer.private_data_len});
  if (raw->event == RDMA_CM_EVENT_CONNECT_REQUEST && raw->listen_id != nullptr) {
    event.arrived = CmId(raw->id);
  }
  rdma_ack_cm_event(raw);
  return event;
}

}  // namespace daplrxe::verbs
