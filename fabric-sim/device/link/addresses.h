// Who is where on the fabric: ports and their GIDs, processes and their QP numbers.
#pragma once

#include <optional>

#include "device/wire/types.h"
#include "shared/board/settings.h"

namespace fabric::link {

// Each device's GID table.
enum GidIndex : std::uint8_t { kLinkLocal, kIpv4, kIpv6, kGidCount };

// One GID of one device of one node.
struct Port {
  std::uint8_t node = 0;
  std::uint8_t device : 4 = 0;
  std::uint8_t gid : 4 = kLinkLocal;

  static Port of(std::uint32_t node, std::uint32_t device, std::uint32_t gid) {
    Port port{.node = static_cast<std::uint8_t>(node)};
    port.device = device & 15;
    port.gid = gid & 15;
    return port;
  }
};

wire::Gid gid_of(const board::Settings& settings, Port port);
std::optional<Port> port_of(const board::Settings& settings, const wire::Gid& gid);

// In host order.
constexpr std::uint64_t guid_of(std::uint32_t node, std::uint32_t device) {
  return 0x0200'00ff'fe00'0000 | device << 8 | node;
}

// Each process of a node has a slot, which is the top byte of its QP numbers. So a packet's
// destination says which process to give it to.
using Slot = std::uint8_t;
inline constexpr Slot kFirstSlot = 1;
inline constexpr Slot kLastSlot = 254;
inline constexpr std::uint32_t kQpsPerProcess = 1U << 16;

struct ProcessId {
  std::uint8_t node = 0;
  Slot slot = 0;
  // NOLINTNEXTLINE(modernize-use-nullptr): the 0 is in the comparison that the compiler writes.
  friend auto operator<=>(const ProcessId&, const ProcessId&) = default;
};

constexpr wire::QpNumber qp_number(Slot slot, std::uint32_t index) {
  return wire::QpNumber{slot * kQpsPerProcess + index};
}
constexpr Slot slot_of(wire::QpNumber qp) {
  return static_cast<Slot>(wire::raw(qp) / kQpsPerProcess);
}
constexpr std::uint32_t index_of(wire::QpNumber qp) { return wire::raw(qp) % kQpsPerProcess; }

}  // namespace fabric::link
