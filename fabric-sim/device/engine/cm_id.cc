#include "device/engine/cm_id.h"

#include <cassert>

#include "device/engine/causes.h"
#include "device/engine/engine.h"
#include "device/engine/iwarp.h"
#include "device/engine/refusal.h"

namespace fabric::engine {
namespace {

using wire::CmKind;
using wire::CmMessage;

constexpr std::uint32_t kMaxBacklog = 1024;

// A request's private data begins with rdma_cm's own header.
std::size_t private_data_offset(const CmMessage& message) {
  const bool request = message.kind == CmKind::kReq || message.kind == CmKind::kSidrReq;
  return request ? wire::IpCmHeader::kSize : 0;
}

// The kernel's are random. These are spread as widely, so that they wrap in long tests.
wire::Psn next_starting_psn(Engine& engine) {
  const link::ProcessId self = engine.link().self();
  static std::uint32_t count = 0;
  return wire::Psn(static_cast<std::uint32_t>(
      (engine.run().settings().seed + (self.node << 20) + (self.slot << 12) + ++count) *
          0x9e3779b1 >>
      8));
}

}  // namespace

link::PortSpace CmId::space_of(std::uint16_t port_space) {
  constexpr std::uint16_t kUdp = 0x0111;
  constexpr std::uint16_t kIpoib = 0x0002;
  return port_space == kUdp || port_space == kIpoib ? link::PortSpace::kDatagram
                                                    : link::PortSpace::kConnected;
}

std::unique_ptr<CmId> CmId::make(Engine& engine, std::uint16_t port_space, wire::Service service) {
  if (engine.adapter().kind().over_tcp)
    return std::make_unique<IwarpId>(engine, port_space, service);
  return std::make_unique<CmId>(engine, port_space, service);
}

CmId::CmId(Engine& engine, std::uint16_t port_space, wire::Service service)
    : engine_(engine),
      port_space_(port_space),
      service_(service),
      timer_(engine.timers(), [this] { on_timer(); }) {
  terms_.receive_psn = next_starting_psn(engine);
}

CmId::~CmId() {
  explain_rejection("destroyed its rdma_cm id before the connection was made");
  engine_.connector().unbind(*this);
}

bool CmId::covers(const wire::Gid& bound, const wire::Gid& ip) const {
  if (!bound.is_any()) return bound == ip;
  return bound.is_ipv4() == ip.is_ipv4() || (!bound.is_ipv4() && !options_.one_family);
}

void CmId::bind(const SocketAddress& address) {
  require_stage(Stage::kIdle, "is not bound yet");
  std::optional<link::Port> port;
  // As in Linux, localhost picks no device. That is how libfabric knows to look for a better
  // address.
  if (!address.ip.is_any() && !is_localhost(address.ip)) {
    port = engine_.connector().find_local(address.ip);
    if (!port) {
      refuse(EADDRNOTAVAIL, "bad-address", text_of(address.ip), " is not an address of node ",
             engine_.run().node());
    }
  }
  source_ = {address.ip, engine_.connector().bind(*this, address)};
  local_ = port;
  stage_ = Stage::kBound;
}

void CmId::resolve_address(const std::optional<SocketAddress>& source, SocketAddress destination,
                           Duration timeout) {
  const board::Settings& settings = this->settings();
  const std::uint8_t node = engine_.link().self().node;
  const bool ipv4 = destination.ip.is_ipv4();
  if (stage_ == Stage::kIdle)
    bind(source.value_or(SocketAddress{ipv4 ? wire::Gid::ipv4(0) : wire::Gid{}}));
  require_stage(Stage::kBound, "is at most bound");
  if (source_.ip.is_ipv4() != ipv4)
    refuse(EINVAL, "bad-address", "one address is IPv4 and the other IPv6");

  link::Port own = local_.value_or(link::Port::of(node, 0, ipv4 ? link::kIpv4 : link::kIpv6));
  if (destination.ip.is_any()) destination.ip = link::gid_of(settings, own);
  destination_ = destination;
  const auto remote = destination.ip.is_multicast()
                          ? std::optional(own)
                          : engine_.connector().find_remote(destination, space());
  if (!remote) {
    // As when ARP gets no answer.
    stage_ = Stage::kResolving;
    return timer_.start_scaled(timeout);
  }

  if (!local_) {
    own = link::Port::of(node, remote->device, remote->gid);
    const bool own_alias = !link::port_of(settings, destination.ip) &&
                           engine_.connector().find_local(destination.ip).has_value();
    source_.ip = own_alias ? destination.ip : link::gid_of(settings, own);
    local_ = own;
  }
  remote_gid_ = destination.ip.is_multicast() ? destination.ip : link::gid_of(settings, *remote);
  stage_ = Stage::kAddressResolved;
  report({CmEventType::kAddressResolved});
}

void CmId::resolve_route() {
  require_stage(Stage::kAddressResolved, "has just had ADDR_RESOLVED");
  stage_ = Stage::kRouteResolved;
  report({CmEventType::kRouteResolved});
}

void CmId::listen(std::uint32_t backlog) {
  if (stage_ == Stage::kIdle) bind({wire::Gid::ipv4(0)});
  require_stage(Stage::kBound, "is at most bound");
  if (engine_.connector().has_rival(*this)) {
    refuse(EADDRINUSE, "address-in-use", "another id of this process is bound to port ",
           source_.port);
  }
  backlog_ = backlog == 0 || backlog > kMaxBacklog ? kMaxBacklog : backlog;
  stage_ = Stage::kListening;
  engine_.link().registry().set_listening(space(), source_.port, true);
}

void CmId::store_private_data(CmMessage& message, wire::Bytes data) const {
  const std::size_t offset = private_data_offset(message);
  const std::size_t room = wire::private_data_size(message.kind) - offset;
  if (data.size() > room) {
    refuse(EINVAL, "over-limit", "this message has room for ", room, " bytes of private data, not ",
           data.size());
  }
  std::ranges::copy(data, message.private_data.begin() + offset);
}

wire::Bytes CmId::private_data_of(const CmMessage& message) const {
  return wire::Bytes(message.private_data)
      .first(wire::private_data_size(message.kind))
      .subspan(private_data_offset(message));
}

void CmId::connect(CmMessage offer, wire::Bytes private_data) {
  require_stage(Stage::kRouteResolved, "has just had ROUTE_RESOLVED");
  require(destination_ && local_ && !remote_gid_.is_multicast());
  const SocketAddress destination = destination_.value_or(SocketAddress{});
  const link::Port local = local_.value_or(link::Port{});
  offer.kind = is_datagram() ? CmKind::kSidrReq : CmKind::kReq;
  store_private_data(offer, private_data);
  wire::IpCmHeader{source_.ip, destination.ip, source_.port}.store(offer);
  offer.service_id = wire::service_id(port_space_, destination.port);
  offer.guid = link::guid_of(local.node, local.device);
  offer.service = service_;
  offer.psn = terms_.receive_psn;
  offer.mtu = path_mtu();
  offer.ack_timeout = kAckTimeout;
  offer.local_gid = local_gid();
  terms_.retry_count = offer.retry_count;
  terms_.responder_resources = offer.responder_resources;
  if (!is_datagram()) engine_.run().board().connections().open({local.node, wire::raw(offer.qp)});

  if (finds_listener() || !engine_.profile().gives_listeners_a_head_start) {
    send_request(offer);
  } else {
    early_ = std::make_unique<EarlyRequest>(
        EarlyRequest{offer, engine_.connector().head_start_for(destination.ip)});
    timer_.start(link::HeadStart::kInterval);  // Unscaled: it waits for a program.
  }
  stage_ = Stage::kConnecting;
}

// The node is looked up again, since an address that nodes share belongs to whichever has the port.
bool CmId::finds_listener() {
  const SocketAddress destination = destination_.value_or(SocketAddress{});
  const auto remote = engine_.connector().find_remote(destination, space());
  if (!remote) return false;
  remote_gid_ = link::gid_of(engine_.run().settings(), *remote);
  return engine_.link().registry().is_listening(remote->node, space(), destination.port);
}

void CmId::send_request(CmMessage request) {
  assert(connection_ == nullptr);
  request.remote_gid = remote_gid_;
  cm::Route route{.local = request.local_gid, .remote = remote_gid_, .active = true};
  if (!is_datagram()) {
    const board::Endpoint own{engine_.link().self().node, wire::raw(request.qp)};
    route.number = engine_.run().board().connections().find(own).number;
  }
  cm::Owner& owner = *this;
  connection_ =
      std::make_unique<cm::Connection>(engine_.connector().manager(), route, request, owner);
}

void CmId::on_timer() {
  assert(stage_ == (early_ ? Stage::kConnecting : Stage::kResolving));
  if (!early_) {
    stage_ = Stage::kBound;
    engine_.connector().explain(
        0, CmEventType::kAddressError,
        trace::because("bad-address", "no node of this run has the address ",
                       text_of(destination_.value_or(SocketAddress{}).ip)));
    return report({CmEventType::kAddressError, -ETIMEDOUT});
  }
  // In this order: a process that has had its time may have used the last of it to listen.
  const bool over = early_->head_start.is_over();
  if (!finds_listener() && !over) return timer_.start(link::HeadStart::kInterval);
  send_request(std::exchange(early_, nullptr)->message);
}

void CmId::take_request(std::unique_ptr<cm::Connection> connection, const CmMessage& request) {
  const bool datagram = request.kind == CmKind::kSidrReq;
  auto id = make(engine_, port_space_, datagram ? wire::Service::kUd : request.service);
  const wire::IpCmHeader header = wire::IpCmHeader::load(request);
  id->options_ = options_;
  id->stage_ = Stage::kConnecting;
  id->source_ = {header.destination, source_.port};
  id->destination_ = {header.source, header.source_port};
  id->local_ = link::port_of(engine_.run().settings(), connection->route().local);
  id->remote_gid_ = connection->route().remote;
  id->adopt_terms(request);
  id->terms_.retry_count = request.retry_count;
  connection->set_owner(*id);
  id->connection_ = std::move(connection);
  observer_->on_request(std::move(id),
                        {CmEventType::kConnectRequest, 0, &request, private_data_of(request)});
}

void CmId::adopt_terms(const CmMessage& message) {
  terms_.remote_qp = message.qp;
  terms_.send_psn = message.psn;
  // What one end may ask for, the other must be ready to answer.
  terms_.responder_resources = message.initiator_depth;
  terms_.initiator_depth = message.responder_resources;
  terms_.rnr_retry_count = message.rnr_retry_count;
}

cm::Connection& CmId::connection() const {
  if (!connection_) refuse_step("a connection");
  return *connection_;
}

void CmId::accept(CmMessage offer, wire::Bytes private_data) {
  const link::Port local = local_.value_or(link::Port{});
  offer.kind = is_datagram() ? CmKind::kSidrRep : CmKind::kRep;
  store_private_data(offer, private_data);
  offer.guid = link::guid_of(local.node, local.device);
  offer.psn = terms_.receive_psn;
  offer.service_id = wire::service_id(port_space_, source_.port);
  if (offer.qkey == 0) offer.qkey = kDatagramQkey;
  if (!connection().reply(offer)) refuse_step("a request that has not been answered");
  terms_.responder_resources = offer.responder_resources;
  terms_.initiator_depth = offer.initiator_depth;
}

void CmId::give_up() {
  explain_rejection("tried to take the connection up, and its call failed");
  if (connection_) connection_->reject({.reason = wire::RejectReason::kConsumer});
}

void CmId::confirm() {
  if (!connection().confirm()) refuse_step("a reply that has not been confirmed");
}

void CmId::reject(wire::RejectReason reason, wire::Bytes private_data) {
  CmMessage rejection{.kind = is_datagram() ? CmKind::kSidrRep : CmKind::kRej, .reason = reason};
  store_private_data(rejection, private_data);
  explain_rejection("rejected the connection");
  if (!connection().reject(rejection)) refuse_step("a connection that is still being made");
}

// Not an error in any state of the connection, so that both ends can always call it.
void CmId::disconnect() {
  if (!early_) connection().disconnect();
}

void CmId::assume_established() {
  if (connection().assume_established()) return;
  throw Refusal{connection().state() == cm::State::kEstablished ? EISCONN : EINVAL, {}};
}

void CmId::on_event(cm::Event event, const CmMessage* message) {
  using enum CmEventType;
  switch (event) {
    case cm::Event::kReplied:
      if (!is_datagram()) {
        adopt_terms(*message);
        return report({kConnectResponse, 0, message, private_data_of(*message)});
      }
      if (message->reason == wire::kSidrUnsupported) explain_no_listener(kUnreachable);
      return report({message->reason == wire::kSidrSuccess ? kEstablished : kUnreachable,
                     wire::raw(message->reason), message, private_data_of(*message)});
    case cm::Event::kEstablished: return report({kEstablished});
    case cm::Event::kRejected:
      if (message->reason == wire::RejectReason::kInvalidServiceId) explain_no_listener(kRejected);
      return report({kRejected, wire::raw(message->reason), nullptr, private_data_of(*message)});
    case cm::Event::kUnreachable: return report({kUnreachable, -ETIMEDOUT});
    case cm::Event::kDisconnected: return report({kDisconnected});
    case cm::Event::kDisconnectTimedOut: return report({kDisconnected, -ETIMEDOUT});
    case cm::Event::kTimewaitOver: return report({kTimewaitExit});
  }
}

void CmId::report(const CmEvent& event) { observer_->on_event(event); }

const board::Settings& CmId::settings() const { return engine_.run().settings(); }

ibv_mtu CmId::path_mtu() const { return mtu_code(engine_.adapter().active_mtu); }

wire::Gid CmId::local_gid() const {
  return local_ ? link::gid_of(engine_.run().settings(), *local_) : wire::Gid{};
}

ibv_ah_attr CmId::address_of(const wire::Gid& destination) const {
  ibv_ah_attr address = address_to(settings(), local_.value_or(link::Port{}), destination);
  address.grh.traffic_class = options_.type_of_service;
  return address;
}

unsigned CmId::qp_attributes(ibv_qp_state state, ibv_qp_attr& attributes) const {
  if (!local_) refuse(EINVAL, "wrong-state", "the id has no device until its address is resolved");
  attributes = {.qp_state = state, .port_num = 1};
  constexpr unsigned kInit = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
  if (is_datagram()) {
    attributes.qkey = kDatagramQkey;
    return kInit | IBV_QP_QKEY;
  }
  if (early_ && state != IBV_QPS_INIT) refuse_step("the peer's terms");
  if (!connection_) return kInit | IBV_QP_ACCESS_FLAGS;

  const cm::State phase = connection_->state();
  if (phase == cm::State::kIdle || phase > cm::State::kEstablished)
    refuse_step("a connection that has not ended");
  if (state == IBV_QPS_INIT) {
    attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
    if (terms_.responder_resources != 0) {
      attributes.qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
    }
    return kInit | IBV_QP_ACCESS_FLAGS;
  }

  if (phase == cm::State::kReqSent) refuse_step("the peer's terms");
  require(state == IBV_QPS_RTR || state == IBV_QPS_RTS);
  const bool reliable = service_ == wire::Service::kRc;
  if (state == IBV_QPS_RTR) {
    attributes.ah_attr = address_of(remote_gid_);
    attributes.path_mtu = path_mtu();
    attributes.dest_qp_num = wire::raw(terms_.remote_qp);
    attributes.rq_psn = terms_.receive_psn.value();
    attributes.max_dest_rd_atomic = terms_.responder_resources;
    return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
           (reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
  }
  attributes.sq_psn = terms_.send_psn.value();
  attributes.timeout = options_.ack_timeout.value_or(kAckTimeout);
  attributes.retry_cnt = terms_.retry_count;
  attributes.rnr_retry = terms_.rnr_retry_count;
  attributes.max_rd_atomic = terms_.initiator_depth;
  return IBV_QP_STATE | IBV_QP_SQ_PSN |
         (reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC
                   : 0);
}

}  // namespace fabric::engine
