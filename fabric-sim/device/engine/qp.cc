#include "device/engine/qp.h"

#include <cassert>

#include "base/hints.h"
#include "device/engine/iwarp.h"
#include "device/engine/refusal.h"
#include "device/transport/transitions.h"

namespace fabric::engine {

using transport::Fate;
using transport::Outgoing;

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
  if (stream_ != nullptr) stream_->on_qp_stopped(false);
  stop_placing();
  transport_.modify({.qp_state = IBV_QPS_RESET}, IBV_QP_STATE);
  forget_peer();
  engine_.withdraw(*this);
}

void Qp::modify(const ibv_qp_attr& wanted, unsigned mask) {
  if (engine_.adapter().kind().over_tcp) return modify_iwarp_qp(*this, wanted, mask);
  const trace::Clue fault =
      transport::find_fault(service(), transport_.state(), wanted, mask, transport_.setup.quirks);
  if (fault) refuse(EINVAL, fault.code, fault.why);
  if ((mask & IBV_QP_AV) == 0) return apply(wanted, mask);

  const Path path =
      resolve_path(engine_.run().settings(), endpoint().node, device_, wanted.ah_attr);
  if (path.group) refuse(EINVAL, "bad-address", "a connected QP cannot have a multicast GID");
  apply(wanted, mask, &path);
}

void Qp::apply(const ibv_qp_attr& wanted, unsigned mask, const Path* path) {
  if (path != nullptr) {
    board::Connections& connections = engine_.run().board().connections();
    const wire::QpNumber remote{
        (mask & IBV_QP_DEST_QPN ? wanted : transport_.attributes).dest_qp_num & 0xffffff};
    route_ = path->envelope;
    route_.set_source(number());
    dead_end_ = path->dead_end;
    peer_ = &engine_.link().peer({route_.to.node, link::slot_of(remote)});
    watch_.set_connection(connections.join(endpoint(), {route_.to.node, wire::raw(remote)}));
  }
  if (mask & IBV_QP_SQ_PSN) watch_.set_first_request(wire::Psn(wanted.sq_psn));
  if (mask & IBV_QP_RQ_PSN) watch_.set_first_response(wire::Psn(wanted.rq_psn));

  if ((mask & IBV_QP_STATE) != 0 && wanted.qp_state == IBV_QPS_RESET) stop_placing();
  const bool had_failed = transport_.state() == IBV_QPS_ERR && !closed_;
  transport_.modify(wanted, mask);
  closed_ = transport_.state() == IBV_QPS_ERR && !had_failed;
  if (transport_.state() == IBV_QPS_RESET) forget_peer();
  choose_way();
}

void Qp::end_stream(bool orderly) {
  if (Stream* stream = std::exchange(stream_, nullptr)) {
    stream->on_qp_stopped(orderly);
    leave_stream(orderly);
  }
}

void Qp::leave_stream(bool orderly) {
  stream_ = nullptr;
  closed_ = true;
  if (orderly) {
    explain({trace::about::kQp, trace::because("disconnected", "the connection of ",
                                               transport_.name(), " had been ended")});
  }
  transport_.enter_error();
}

// While the QP still knows its peer, who must hear of what will not be answered.
void Qp::stop_placing() {
  if (timing_ != nullptr) timing_->placer().stop();
}

void Qp::on_error() {
  stop_placing();
  engine_.note_error(*this, true);
  if (Stream* stream = std::exchange(stream_, nullptr)) stream->on_qp_stopped(false);
}

void Qp::forget_peer() {
  timing_.reset();
  if (awaited_ != nullptr) engine_.link().stop_waiting(*std::exchange(awaited_, nullptr), *this);
  engine_.note_error(*this, false);
  engine_.run().board().connections().forget(endpoint());
  watch_.reset();
  awaits_first_message_ = false;
  goes_straight_ = false;
  peer_ = nullptr;
}

FABRIC_HOT Fate Qp::transmit_any(const Outgoing& packet) {
  if (checks_packets_) [[unlikely]]
    return transmit_checked(packet);
  return transmit_to_peer(packet);
}

Fate Qp::transmit_to_peer(const Outgoing& packet) {
  assert(peer_ != nullptr);  // Only a QP that has reached RTR sends.
  const wire::Header& header = packet.header;
  const bool short_answer = header.is(wire::kResponse) && !header.is(wire::kRead);
  if (!short_answer && !has_room(*peer_, packet)) return Fate::kBlocked;
  return send(*peer_, route_, nullptr, packet);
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

Fate Qp::send(link::Peer& peer, const link::Envelope& route, const wire::Gid* group,
              const Outgoing& packet) {
  link::Link& link = engine_.link();
  if (packet.repeated) link.count_retransmission();
  // Made in each branch, so that the usual one can keep it in registers.
  const auto parcel = [&] {
    return link::Parcel{route,          packet.header,
                        packet.payload, wire::raw(packet.round),
                        group,          packet.header.is(wire::kResponse)};
  };
  if (!watch_.lets_pass(route, packet.header)) return send_through_rules(peer, parcel(), packet);
  return link.send(peer, parcel()) ? Fate::kSent : Fate::kLost;
}

FABRIC_RARE Fate Qp::send_through_rules(link::Peer& peer, const link::Parcel& parcel,
                                        const Outgoing& packet) {
  const bool timed = engine_.run().listens(rules::Point::kTiming);
  // The copies of a multicast cannot wait one by one.
  if (timed && parcel.group == nullptr && timing().holds_back(packet)) return Fate::kBlocked;
  link::Verdict verdict = watch_.judge(parcel.route, packet);
  if (!verdict.is_clean()) note_verdict(verdict, packet);
  verdict.timed = timed && transport_.reliable() && !parcel.awaited;
  return engine_.link().send(peer, parcel, verdict) ? Fate::kSent : Fate::kLost;
}

Timing& Qp::timing() {
  if (timing_ != nullptr) return *timing_;
  timing_ = std::make_unique<Timing>(engine_.run(), transport_, [this] {
    return rules::Site{.node = endpoint().node,
                       .conn = watch_.connection().number,
                       .side = watch_.connection().side,
                       .device = rules::device_at(device_)};
  });
  checks_packets_ = true;
  goes_straight_ = false;
  return *timing_;
}

// From the first marked packet on, every request must pass the placer, which keeps their order.
FABRIC_RARE bool Qp::deliver_timed(const link::Arrival& arrival) {
  return timing().placer().receive(arrival.packet, transport::Round{arrival.envelope.round});
}

FABRIC_RARE void Qp::note_loss(wire::Psn psn, transport::Round round) {
  if (round == transport_.round()) losses_.note(psn, round);
  transport_.note_loss(psn, round);
}

FABRIC_RARE void Qp::report_loss(wire::Psn psn, transport::Round round) {
  const wire::Header answer = transport_.header(wire::Opcode::kAcknowledge, psn);
  engine_.link().send_loss(*peer_, {route_, answer, {}, wire::raw(round)});
}

bool Qp::deliver(const link::Arrival& arrival) {
  const link::Envelope& envelope = arrival.envelope;
  if (envelope.to.device != device_ && !envelope.has(link::Envelope::kMulticast)) return false;
  if (checks_packets_) [[unlikely]]
    return deliver_checked(arrival);
  return deliver_from_peer(arrival);
}

bool Qp::is_from_peer(const link::Arrival& arrival) const {
  return peer_ != nullptr && arrival.sender == peer_->id() &&
         wire::raw(arrival.envelope.source()) == transport_.attributes.dest_qp_num;
}

bool Qp::deliver_from_peer(const link::Arrival& arrival) {
  if (!is_from_peer(arrival)) return false;
  const link::Envelope& envelope = arrival.envelope;
  const wire::Packet& packet = arrival.packet;
  const transport::Round round{envelope.round};
  if ((envelope.flags & (link::Envelope::kLost | link::Envelope::kTimed)) == 0) {
    return transport_.receive(packet, round);
  }
  if (!envelope.has(link::Envelope::kLost)) return deliver_timed(arrival);
  if (!packet.header.is(wire::kResponse)) return false;
  note_loss(packet.header.psn, round);
  return true;
}

void Qp::on_death(link::ProcessId process) {
  if (peer_ != nullptr && peer_->id() == process) transport_.note_peer_gone();
}

void Qp::fail_if_cq_is_dead() {
  const ibv_qp_state state = transport_.state();
  if (state == IBV_QPS_RESET || state == IBV_QPS_ERR) return;
  if (!send_cq_.dead() && !receive_cq_.dead()) return;
  explain({trace::about::kQp, {"cq-overrun"}});
  raise(IBV_EVENT_QP_FATAL);
  transport_.enter_error();
}

}  // namespace fabric::engine
