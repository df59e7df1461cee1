// Who is where on the fabric: ports and their GIDs, processes and their QP numbers.
#pragma once

#include <optional>

#include "device/wire/types.h"
#include "shared/board/settings.h"

namespace fabric::link {

using enum board::GidFamily;

// One GID of one device of one node.
struct Port {
  std::uint8_t node = 0;
  std::uint8_t device : 4 = 0;
  std::uint8_t gid : 3 = kLinkLocal;  // Its family, and not its index
  bool grh : 1 = false;  // Of a sender: it uses InfiniBand's GRH, as RoCE v1 does, and not IP

  static Port of(std::uint32_t node, std::uint32_t device, std::uint32_t gid) {
    Port port{.node = static_cast<std::uint8_t>(node)};
    port.device = device & 15;
    port.gid = gid & 7;
    return port;
  }
};

wire::Gid gid_of(const board::Settings& settings, Port port);
std::optional<Port> port_of(const board::Settings& settings, const wire::Gid& gid);

// What an entry of the device's GID table holds. All zero if it is empty.
wire::Gid gid_at(const board::Settings& settings, std::uint32_t node, std::uint32_t device,
                 std::uint32_t index);

// On InfiniBand. That of a node's first device is the node's number.
inline constexpr std::uint16_t kManagerLid = 1;
inline constexpr std::uint16_t kFirstMulticastLid = 0xc000;
inline std::uint16_t lid_of(Port port) {
  return static_cast<std::uint16_t>(port.device << 8 | port.node);
}
std::optional<Port> port_of_lid(const board::Settings& settings, std::uint16_t lid);
inline bool is_multicast_lid(std::uint16_t lid) {
  return lid >= kFirstMulticastLid && lid != 0xffff;
}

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
