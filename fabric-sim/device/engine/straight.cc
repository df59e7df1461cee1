// The straight path: a common packet of an RC QP, which no rule touches, on a link with room. It
// leaves out the questions that other packets raise, and the transport's state machines are the
// same. Whatever it declines is unchanged, and takes the general path of engine.cc and qp.cc.
#include <cstring>

#include "base/hints.h"
#include "base/tsan.h"
#include "device/engine/qp.h"

namespace fabric::engine {
namespace {

// Whether the next frame is the same QP's next write, and asks for an answer too.
bool is_followed(wire::Bytes frame, wire::Psn psn, wire::Bytes next) {
  constexpr std::size_t kUpToPsn = sizeof(link::Envelope) + 8;
  wire::Packet packet;
  return next.size() > kUpToPsn && std::memcmp(frame.data(), next.data(), kUpToPsn) == 0 &&
         wire::decode_as(wire::Opcode::kWriteOnly, next.subspan(sizeof(link::Envelope)), packet) &&
         packet.header.ack_request && packet.header.psn == psn + 1;
}

}  // namespace

bool Qp::send_straight(const wire::Header& header, const wire::Pieces& payload,
                       transport::Round round) {
  if (!goes_straight_ || awaited_ != nullptr || !link::Link::is_clear(*peer_, payload.size()) ||
      !(watch_.is_unwatched(route_) || watch_.passes_unselected(route_, header))) {
    return false;
  }
  engine_.link().send_straight(*peer_, {route_, header, payload, wire::raw(round)});
  return true;
}

FABRIC_HOT transport::Fate Qp::transmit(const transport::Outgoing& packet) {
  const auto send_as = [&](wire::Opcode opcode) {
    wire::Header header = packet.header;
    header.service = wire::Service::kRc;
    header.opcode = opcode;
    return opcode != wire::Opcode::kAcknowledge &&
           send_straight(header, packet.payload, packet.round);
  };
  const bool sent = !packet.repeated && wire::if_common(packet.header.opcode, send_as);
  return sent ? transport::Fate::kSent : transmit_any(packet);
}

FABRIC_HOT bool Qp::transmit_ack(wire::Psn psn, transport::Round round, std::uint32_t message) {
  wire::Header header = transport_.header(wire::Opcode::kAcknowledge, psn);
  header.service = wire::Service::kRc;
  header.msn = message;
  return send_straight(header, wire::Pieces(), round);
}

bool Qp::takes_straight(const link::Arrival& arrival) const {
  return goes_straight_ && arrival.envelope.to.device == device_ && is_from_peer(arrival);
}

FABRIC_HOT bool Engine::take_straight(link::ProcessId sender, wire::Bytes frame,
                                      const link::RingReader* ring) {
  link::Envelope envelope;
  if (frame.size() <= sizeof envelope) return false;
  std::memcpy(&envelope, frame.data(), sizeof envelope);
  const wire::Bytes rest = frame.subspan(sizeof envelope);
  const auto take_as = [&](wire::Opcode opcode) {
    wire::Packet packet;
    if (!wire::decode_as(opcode, rest, packet)) return false;
    wire::Header& header = packet.header;
    const link::Arrival arrival{sender, envelope, {}, packet};
    Qp* const qp = find_qp(header.destination);
    if (qp == nullptr || !qp->takes_straight(arrival)) return false;
    // As on an adapter, one ACK may answer for several writes. Not for sends, whose completion may
    // be the last thing that the program waits for. And a rule must meet the same ACKs at any
    // speed.
    if (opcode == wire::Opcode::kWriteOnly && header.ack_request && ring != nullptr &&
        is_followed(frame, header.psn, ring->behind(frame)) && qp->may_coalesce_acks()) {
      header.ack_request = false;
    }
    tell_tsan_acquire();  // For a receive that was posted since the lock was taken.
    if (!qp->transport().receive(packet, transport::Round{envelope.round})) return false;
    count(arrival);
    return true;
  };
  return envelope.flags == 0 && wire::if_common(static_cast<wire::Opcode>(rest[0]), take_as);
}

}  // namespace fabric::engine
