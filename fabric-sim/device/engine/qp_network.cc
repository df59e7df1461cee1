// What the network does to a QP's packets of itself, with no rule: LIDs that lead nowhere,
// partitions, the two versions of RoCE, and its MTU. Datagrams come this way too, since each has a
// path of its own. A connected QP that none of it can touch never does.
#include "device/engine/qp.h"

namespace fabric::engine {
namespace {

constexpr std::uint16_t kFullMember = 0x8000;

bool pkeys_match(std::uint16_t a, std::uint16_t b) {
  return (a & ~kFullMember) != 0 && (a & ~kFullMember) == (b & ~kFullMember) &&
         ((a | b) & kFullMember) != 0;
}

}  // namespace

using transport::Fate;
using transport::Outgoing;

void Qp::choose_way() {
  const board::Adapter& adapter = engine_.adapter();
  const bool datagram = service() == wire::Service::kUd;
  if (datagram) transport_.attributes.path_mtu = mtu_code(adapter.active_mtu);
  pkey_ = adapter.pkey(transport_.attributes.pkey_index);
  checks_packets_ = datagram || timing_ != nullptr || awaits_first_message_ ||
                    adapter.kind().has_lids || transport_.mtu() > adapter.active_mtu ||
                    engine_.has_roce_v1();
  goes_straight_ = !checks_packets_ && peer_ != nullptr && transport_.reliable() &&
                   !engine_.run().settings().pcap;
}

Fate Qp::transmit_checked(const Outgoing& original) {
  wire::Header header = original.header;
  header.pkey = pkey_;
  const Outgoing packet{header,           original.payload,  original.round,
                        original.message, original.repeated, original.address_handle};
  if (service() == wire::Service::kUd) return transmit_datagram(packet);
  if (awaits_first_message_) {
    if (stream_ != nullptr) stream_->on_send_held();
    return Fate::kBlocked;
  }
  if (dead_end_) return lose(*peer_, route_, packet, dead_end_);
  if (const trace::Clue clue =
          too_long_for_network(engine_.adapter(), route_, header, packet.payload.size())) {
    return lose(*peer_, route_, packet, clue);
  }
  return transmit_to_peer(packet);
}

Fate Qp::transmit_datagram(const Outgoing& packet) {
  const Path* path = engine_.find_address(transport_.setup.domain, packet.address_handle);
  if (path == nullptr) return Fate::kNoAddress;
  link::Link& link = engine_.link();
  link::Envelope route = path->envelope;
  route.set_source(number());
  if (!path->group) {
    link::Peer& peer = link.peer({route.to.node, link::slot_of(packet.header.destination)});
    if (path->dead_end) return lose(peer, route, packet, path->dead_end);
    return has_room(peer, packet) ? send(peer, route, nullptr, packet) : Fate::kBlocked;
  }

  const std::vector<link::ProcessId> listeners = link.registry().multicast_listeners();
  for (const link::ProcessId listener : listeners) {
    if (!has_room(link.peer(listener), packet)) return Fate::kBlocked;
  }
  for (const link::ProcessId listener : listeners) {
    route.to.node = listener.node;
    watch_.expect_copy();
    send(link.peer(listener), route, &*path->group, packet);
  }
  return Fate::kSent;
}

Fate Qp::lose(link::Peer& peer, const link::Envelope& route, const Outgoing& packet,
              const trace::Clue& why) {
  link::Link& link = engine_.link();
  note_own_loss(packet, why);
  if (packet.repeated) link.count_retransmission();
  link.send(peer,
            {route, packet.header, packet.payload, wire::raw(packet.round), nullptr,
             packet.header.is(wire::kResponse)},
            {.lost = true});
  return Fate::kLost;
}

trace::Clue Qp::reason_to_discard(const link::Arrival& arrival) const {
  const link::Port from = arrival.envelope.from;
  const std::uint16_t pkey = arrival.packet.header.pkey;
  const std::uint8_t node = engine_.link().self().node;
  if (!pkeys_match(pkey, pkey_)) {
    return trace::because("pkey-mismatch", "the QP on node ", from.node, " has P_Key ",
                          trace::hex(pkey), " and that on node ", node, " has ", trace::hex(pkey_),
                          ": they must be of one partition, and one must be a full member");
  }
  if (engine_.has_roce_v1() && peer_ != nullptr && from.grh != route_.from.grh) {
    return trace::because("gid-mismatch", "the QP on node ", from.grh ? from.node : node,
                          " has a RoCE v1 GID, and that on node ", from.grh ? node : from.node,
                          " a RoCE v2 one");
  }
  return {};
}

bool Qp::deliver_checked(const link::Arrival& arrival) {
  const bool lost = arrival.envelope.has(link::Envelope::kLost);
  if (!lost && reason_to_discard(arrival)) return false;
  if (service() == wire::Service::kUd) return !lost && deliver_datagram(arrival);

  const bool first = awaits_first_message_ && !lost && is_from_peer(arrival);
  if (first) {
    awaits_first_message_ = false;
    choose_way();
  }
  const bool placed = timing_ != nullptr && transport_.reliable() && !lost &&
                      !arrival.packet.header.is(wire::kResponse) && is_from_peer(arrival);
  const bool taken = placed ? deliver_timed(arrival) : deliver_from_peer(arrival);
  if (first) transport_.resume();
  return taken;
}

bool Qp::deliver_datagram(const link::Arrival& arrival) {
  const board::Settings& settings = engine_.run().settings();
  const link::Envelope& envelope = arrival.envelope;
  const wire::Packet& packet = arrival.packet;
  const wire::IpPath path{link::gid_of(settings, envelope.from),
                          envelope.has(link::Envelope::kMulticast)
                              ? arrival.group
                              : link::gid_of(settings, envelope.to),
                          envelope.traffic_class, envelope.hop_limit};
  const std::size_t size = wire::encoded_size(packet.header) + packet.payload.size();

  transport::Origin origin;
  if (envelope.from.grh) {
    origin.grh = wire::make_infiniband_grh(path, size);
  } else if (!settings.adapter.kind().has_lids) {
    origin.grh = wire::make_grh(path, size);
    // RoCE has no service level. Mellanox adapters put the kind of header there, and UCX reads it.
    origin.service_level = path.destination.is_ipv4() ? 2 : 1;
  }
  if (settings.adapter.kind().has_lids) origin.lid = link::lid_of(envelope.from);
  return transport_.receive_datagram(packet, origin);
}

}  // namespace fabric::engine
