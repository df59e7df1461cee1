#include "device/link/addresses.h"

namespace fabric::link {

wire::Gid gid_of(const board::Settings& settings, Port port) {
  if (port.gid == kIpv4) return wire::Gid::ipv4(settings.address(port.node, port.device));
  wire::Gid gid{port.gid == kIpv6 ? std::array<std::uint8_t, 16>{0xfd, 0x00, 0x0f, 0xab}
                                  : std::array<std::uint8_t, 16>{0xfe, 0x80}};
  if (port.gid == kLinkLocal) gid.bytes[11] = 0xff;
  gid.bytes[13] = port.device;
  gid.bytes[15] = port.node;
  return gid;
}

std::optional<Port> port_of(const board::Settings& settings, const wire::Gid& gid) {
  std::uint32_t node = gid.bytes[15];
  std::uint32_t device = gid.bytes[13];
  std::uint32_t index = gid.bytes[0] == 0xfd ? kIpv6 : kLinkLocal;
  if (gid.is_ipv4()) {
    node = settings.node_of(gid.low_word());
    device = (gid.low_word() - settings.address(node)) >> 8;
    index = kIpv4;
  }
  if (node == 0 || node > settings.nodes || device >= settings.devices) return std::nullopt;
  const Port port = Port::of(node, device, index);
  return gid_of(settings, port) == gid ? std::optional(port) : std::nullopt;
}

wire::Gid gid_at(const board::Settings& settings, std::uint32_t node, std::uint32_t device,
                 std::uint32_t index) {
  const board::GidEntry entry = settings.adapter.gids.at(index);
  if (entry.is_empty()) return {};
  if (!settings.adapter.kind().over_tcp)
    return gid_of(settings, Port::of(node, device, entry.family));
  // iWARP has no use for a GID, and puts the interface's MAC address there.
  wire::Gid mac{{2}};
  const wire::Gid ip = gid_of(settings, Port::of(node, device, kIpv4));
  std::copy_n(ip.bytes.end() - 4, 4, mac.bytes.begin() + 2);
  return mac;
}

std::optional<Port> port_of_lid(const board::Settings& settings, std::uint16_t lid) {
  const std::uint32_t node = lid & 0xffU;
  const std::uint32_t device = lid >> 8U;
  if (node == 0 || node > settings.nodes || device >= settings.devices) return std::nullopt;
  return Port::of(node, device, kLinkLocal);
}

}  // namespace fabric::link
