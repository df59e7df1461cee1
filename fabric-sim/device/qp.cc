#include "device/qp.h"

#include "base/hints.h"
#include "device/refusal.h"
#include "transport/transitions.h"

namespace fabric::device {
namespace {

using transport::Fate;
using transport::Outgoing;

faults::Op op_of(const wire::Header& header) {
  if (header.opcode == wire::Opcode::kAcknowledge) return faults::Op::kAck;
  if (header.is(wire::kResponse)) return faults::Op::kResponse;
  if (header.is(wire::kSend)) return faults::Op::kSend;
  if (header.is(wire::kRead)) return faults::Op::kRead;
  return header.is(wire::kAtomic) ? faults::Op::kAtomic : faults::Op::kWrite;
}

}  // namespace

Qp::Qp(Engine& engine, Parts parts)
    : engine_(engine),
      device_(parts.device),
      send_cq_(parts.send_cq),
      receive_cq_(parts.receive_cq),
      raise_(std::move(parts.raise)),
      transport_({.host = *this,
                  .timers = engine.timers(),
                  .memory = engine.memory(),
                  .quirks = engine.profile().transport,
                  .sends = parts.sends,
                  .receives = parts.receives,
                  .service = parts.service,
                  .number = engine.enrol(*this),
                  .domain = parts.domain,
                  .receive_domain = parts.receive_domain,
                  .shared_receives = parts.shared_receives,
                  .signal_all = parts.signal_all}) {
  engine_.run().board().connections().forget(endpoint());
}

Qp::~Qp() {
  transport_.modify({.qp_state = IBV_QPS_RESET}, IBV_QP_STATE);
  forget_peer();
  engine_.withdraw(*this);
}

void Qp::modify(const ibv_qp_attr& wanted, unsigned mask) {
  const std::string fault = transport::find_fault(service(), transport_.state(), wanted, mask);
  if (!fault.empty()) throw Refusal{EINVAL, fault};

  board::Connections& connections = engine_.run().board().connections();
  if (mask & IBV_QP_AV) {
    const Path path =
        resolve_path(engine_.run().settings(), endpoint().node, device_, wanted.ah_attr);
    require(!path.group);
    const wire::QpNumber remote{
        (mask & IBV_QP_DEST_QPN ? wanted : transport_.attributes).dest_qp_num & 0xffffff};
    route_ = path.envelope;
    route_.set_source(number());
    peer_ = &engine_.link().peer({route_.to.node, link::slot_of(remote)});
    connection_ = connections.join(endpoint(), {route_.to.node, wire::raw(remote)});
  }
  if (mask & IBV_QP_SQ_PSN) first_request_ = wire::Psn(wanted.sq_psn);
  if (mask & IBV_QP_RQ_PSN) first_response_ = wire::Psn(wanted.rq_psn);

  transport_.modify(wanted, mask);
  if (transport_.state() == IBV_QPS_RESET) forget_peer();
}

void Qp::forget_peer() {
  if (awaited_ != nullptr) engine_.link().stop_waiting(*std::exchange(awaited_, nullptr), *this);
  engine_.note_error(*this, false);
  engine_.run().board().connections().forget(endpoint());
  connection_ = {};
  peer_ = nullptr;
  watched_ = false;
}

FABRIC_HOT Fate Qp::transmit(const Outgoing& packet) {
  if (service() == wire::Service::kUd) return transmit_datagram(packet);
  const wire::Header& header = packet.header;
  const bool short_answer = header.is(wire::kResponse) && !header.is(wire::kRead);
  if (!short_answer && !has_room(*peer_, packet)) return Fate::kBlocked;
  link::Parcel parcel{route_, header, packet.payload, nullptr, header.is(wire::kResponse)};
  parcel.envelope.round = wire::raw(packet.round);
  return send(*peer_, parcel, packet);
}

FABRIC_RARE Fate Qp::transmit_datagram(const Outgoing& packet) {
  const Path* path = engine_.find_address(transport_.setup.domain, packet.address_handle);
  if (path == nullptr) return Fate::kNoAddress;
  link::Link& link = engine_.link();
  link::Parcel parcel{path->envelope, packet.header, packet.payload};
  parcel.envelope.set_source(number());
  if (!path->group) {
    link::Peer& peer =
        link.peer({parcel.envelope.to.node, link::slot_of(packet.header.destination)});
    return has_room(peer, packet) ? send(peer, parcel, packet) : Fate::kBlocked;
  }

  parcel.group = &*path->group;
  const std::vector<link::ProcessId> listeners = link.registry().multicast_listeners();
  for (const link::ProcessId listener : listeners) {
    if (!has_room(link.peer(listener), packet)) return Fate::kBlocked;
  }
  for (const link::ProcessId listener : listeners) {
    parcel.envelope.to.node = listener.node;
    requests_.restart();  // Each copy crosses a link of its own.
    send(link.peer(listener), parcel, packet);
  }
  return Fate::kSent;
}

bool Qp::has_room(link::Peer& peer, const Outgoing& packet) {
  // Someone already in line does not jump it.
  if (awaited_ != nullptr) return false;
  if (engine_.link().has_room(peer, packet.payload.size())) return true;
  awaited_ = &peer;
  engine_.link().wait_for_room(peer, *this);
  return false;
}

void Qp::on_room() {
  awaited_ = nullptr;
  transport_.resume();
}

Fate Qp::send(link::Peer& peer, const link::Parcel& parcel, const Outgoing& packet) {
  const link::Envelope& envelope = parcel.envelope;
  link::Verdict verdict;
  if (link::is_watched(engine_.run(), faults::Point::kPacket, envelope.from.node,
                       envelope.to.node)) {
    verdict = judge(envelope, packet);
  } else {
    watched_ = false;
  }
  if (packet.repeated) engine_.link().count_retransmission();
  return engine_.link().send(peer, parcel, verdict) ? Fate::kSent : Fate::kLost;
}

FABRIC_RARE link::Verdict Qp::judge(const link::Envelope& envelope, const Outgoing& packet) {
  if (!std::exchange(watched_, true)) {
    for (link::Frontier* stream : {&requests_, &responses_, &acknowledgements_}) stream->restart();
  }
  const wire::Header& header = packet.header;
  const bool response = header.is(wire::kResponse);
  const wire::Psn first = response ? first_response_ : first_request_;
  faults::Site site{.point = faults::Point::kPacket,
                    .node = envelope.from.node,
                    .from = envelope.from.node,
                    .to = envelope.to.node,
                    .conn = connection_.number,
                    .side = connection_.side,
                    .op = op_of(header),
                    .message = packet.message,
                    .packet = wire::Psn(header.psn.value() - first.value()).value() + 1};

  const bool acknowledgement = site.op == faults::Op::kAck;
  link::Frontier& stream = acknowledgement ? acknowledgements_ : response ? responses_ : requests_;
  if (acknowledgement && header.syndrome != wire::Syndrome::kAck) {
    site.uncounted = true;  // Whether there is a NAK at all depends on what was in flight.
  } else {
    stream.place(header.psn, site);
  }
  const link::Verdict verdict = link::judge(engine_.run(), site);
  if (!site.uncounted) {
    const std::uint32_t span =
        site.op == faults::Op::kRead ? transport_.packets_for(header.length) : 1;
    stream.settle(header.psn, span, verdict.lost, transport_.reliable() && !acknowledgement);
  }
  return verdict;
}

FABRIC_RARE void Qp::report_loss(wire::Psn psn, transport::Round round) {
  link::Envelope envelope = route_;
  envelope.round = wire::raw(round);
  engine_.link().send_loss(*peer_,
                           {envelope, transport_.header(wire::Opcode::kAcknowledge, psn), {}});
}

bool Qp::deliver(const link::Arrival& arrival) {
  const link::Envelope& envelope = arrival.envelope;
  const wire::Packet& packet = arrival.packet;
  const bool lost = envelope.has(link::Envelope::kLost);
  const bool multicast = envelope.has(link::Envelope::kMulticast);
  if (envelope.to.device != device_ && !multicast) return false;

  if (service() == wire::Service::kUd) {
    const board::Settings& settings = engine_.run().settings();
    const wire::IpPath path{link::gid_of(settings, envelope.from),
                            multicast ? arrival.group : link::gid_of(settings, envelope.to),
                            envelope.traffic_class, envelope.hop_limit};
    const std::size_t size = wire::encoded_size(packet.header) + packet.payload.size();
    return !lost && transport_.receive_datagram(packet, wire::make_grh(path, size));
  }

  if (peer_ == nullptr || arrival.sender != peer_->id() ||
      wire::raw(envelope.source()) != transport_.attributes.dest_qp_num) {
    return false;
  }
  const transport::Round round{envelope.round};
  if (!lost) return transport_.receive(packet, round);
  if (!packet.header.is(wire::kResponse)) return false;
  transport_.note_loss(packet.header.psn, round);
  return true;
}

void Qp::on_death(link::ProcessId process) {
  if (peer_ != nullptr && peer_->id() == process) transport_.note_peer_gone();
}

void Qp::fail_if_cq_is_dead() {
  const ibv_qp_state state = transport_.state();
  if (state == IBV_QPS_RESET || state == IBV_QPS_ERR) return;
  if (!send_cq_.dead() && !receive_cq_.dead()) return;
  raise(IBV_EVENT_QP_FATAL);
  transport_.enter_error();
}

}  // namespace fabric::device
