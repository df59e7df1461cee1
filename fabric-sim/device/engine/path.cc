#include "device/engine/path.h"

#include "device/engine/causes.h"
#include "device/engine/refusal.h"

namespace fabric::engine {
namespace {

using trace::because;

link::Port source_port(const board::Adapter& adapter, link::Port own, std::uint8_t index) {
  const board::GidEntry entry = adapter.gids[index];
  if (entry.is_empty()) {
    std::string indices;
    for (std::uint32_t i = 0; i < adapter.gid_tbl_len; ++i) {
      if (!adapter.gids[i].is_empty()) indices += (indices.empty() ? "" : ", ") + std::to_string(i);
    }
    refuse(ENODATA, "bad-address", "GID index ", index, " is empty: the port has ", indices);
  }
  link::Port port = link::Port::of(own.node, own.device, entry.family);
  port.grh = entry.v1 || adapter.kind().has_lids;
  return port;
}

// No switch is asked beforehand, so a wrong LID shows only when nothing comes back.
void route_by_lid(const board::Settings& settings, const ibv_ah_attr& address, Path& path) {
  const wire::Gid gid = wire::Gid::from(address.grh.dgid.raw);
  const std::optional<link::Port> port = link::port_of_lid(settings, address.dlid);
  if (link::is_multicast_lid(address.dlid) && address.is_global != 0 && gid.is_multicast()) {
    path.group = gid;
  } else if (!port) {
    path.dead_end = because("bad-address", "no port has the destination LID, ", address.dlid);
  } else {
    path.envelope.to = *port;
    if (address.is_global != 0 && gid != link::gid_of(settings, *port)) {
      path.dead_end = because("gid-mismatch", "the destination GID is not that of the port whose ",
                              "LID is ", address.dlid);
    }
  }
}

void route_by_gid(const board::Settings& settings, const ibv_ah_attr& address, Path& path) {
  const link::Port from = path.envelope.from;
  const wire::Gid destination = wire::Gid::from(address.grh.dgid.raw);
  if (destination.is_ipv4() != (from.gid == link::kIpv4)) {
    refuse(EINVAL, "gid-mismatch",
           "one GID is IPv4 and the other IPv6: give both ends the same GID index");
  }
  if (destination.is_multicast()) {
    path.group = destination;
    return;
  }
  const std::optional<link::Port> port = link::port_of(settings, destination);
  if (!port)
    refuse(ETIMEDOUT, "bad-address", "no node of this run has the destination GID, ",
           text_of(destination));
  path.envelope.to = *port;
  if (!settings.adapter.routed || port->node == from.node) return;
  if (port->gid == link::kLinkLocal) {
    refuse(ETIMEDOUT, "gid-mismatch", "a link-local GID cannot be reached through a router");
  }
  if (from.grh) {
    path.dead_end = because("gid-mismatch", "GID index ", address.grh.sgid_index, " of node ",
                            from.node, " is RoCE v1, which cannot cross the router to node ",
                            port->node, ": use a RoCE v2 entry");
  }
}

// IPoIB's mapping, with rdma_cm's own signature.
wire::Gid infiniband_group(const wire::Gid& ip) {
  wire::Gid group = ip;
  const bool ipv4 = ip.is_ipv4();
  const std::uint8_t version = ipv4 ? 0x40 : 0x60;
  std::ranges::copy(std::array<std::uint8_t, 6>{0xff, 0x12, version, 0x01, 0xff, 0xff},
                    group.bytes.begin());
  if (ipv4) {
    group.bytes[10] = group.bytes[11] = 0;
    group.bytes[12] &= 0x0f;
  }
  return group;
}

}  // namespace

Path resolve_path(const board::Settings& settings, std::uint32_t node, std::uint32_t device,
                  const ibv_ah_attr& address) {
  const board::Adapter& adapter = settings.adapter;
  if (address.is_global == 0 && !adapter.kind().has_lids) {
    throw Refusal{EINVAL,
                  trace::words("RoCE has no LIDs, so an address needs a GID: most programs ",
                               "take -g ", adapter.gid_index(link::kIpv4).value_or(0), " or -x ",
                               adapter.gid_index(link::kIpv4).value_or(0),
                               ". Or run with --adapter infiniband"),
                  "bad-address"};
  }
  within("ah_attr.port_num", address.port_num, 1, 1);

  Path path;
  link::Envelope& envelope = path.envelope;
  envelope.from = link::Port::of(node, device, link::kLinkLocal);
  if (address.is_global != 0) {
    envelope.from = source_port(adapter, envelope.from, address.grh.sgid_index);
    envelope.traffic_class = address.grh.traffic_class;
    envelope.hop_limit = address.grh.hop_limit;
  }
  envelope.to = envelope.from;
  (adapter.kind().has_lids ? route_by_lid : route_by_gid)(settings, address, path);
  return path;
}

ibv_ah_attr address_to(const board::Settings& settings, link::Port from, const wire::Gid& ip) {
  const board::Adapter& adapter = settings.adapter;
  const std::optional<link::Port> to = link::port_of(settings, ip);
  ibv_ah_attr address{.grh = {.hop_limit = 64}, .is_global = 1, .port_num = 1};
  auto family = static_cast<board::GidFamily>(ip.is_ipv4() ? link::kIpv4 : from.gid & 3);
  if (!adapter.gid_index(family))
    family = adapter.kind().has_lids || !to ? link::kLinkLocal : link::kIpv4;
  address.grh.sgid_index = adapter.gid_index(family).value_or(0);

  wire::Gid destination =
      to ? link::gid_of(settings, link::Port::of(to->node, to->device, family)) : ip;
  if (adapter.kind().has_lids) {
    if (!to) destination = infiniband_group(ip);
    address.dlid = to ? link::lid_of(*to) : link::kFirstMulticastLid;
    address.is_global = to ? 0 : 1;
  }
  std::ranges::copy(destination.bytes, address.grh.dgid.raw);
  return address;
}

trace::Clue too_long_for_network(const board::Adapter& adapter, const link::Envelope& envelope,
                                 const wire::Header& header, std::size_t payload_size) {
  if (payload_size <= adapter.active_mtu) return {};
  // IP, UDP and the ICRC. Ethernet has some room beyond the largest path MTU that fits it.
  const std::size_t around = (envelope.from.gid == link::kIpv4 ? 20 : 40) + 8 + 4;
  const bool ethernet = !adapter.kind().has_lids;
  if (ethernet && around + wire::encoded_size(header) + payload_size <= adapter.interface_mtu()) {
    return {};
  }
  return because("mtu-mismatch", "a packet of ", payload_size, " bytes does not fit the network's ",
                 "MTU of ", ethernet ? adapter.interface_mtu() : adapter.active_mtu,
                 ": the QP's path_mtu is above the port's active_mtu, which is ",
                 adapter.active_mtu);
}

}  // namespace fabric::engine
