// A device and its port, as sysfs and netlink tell of them.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "shared/board/run.h"

namespace fabric::uabi {

// Of a device's network interface. It is far from any real one's.
constexpr unsigned interface_index(std::uint32_t device) { return 30'000 + device; }

constexpr std::array<std::uint8_t, 6> ethernet_address(std::uint32_t ipv4) {
  const auto octet = [ipv4](int shift) { return static_cast<std::uint8_t>(ipv4 >> shift); };
  return {2, 0, octet(24), octet(16), octet(8), octet(0)};
}

struct PortFacts {
  std::uint32_t device = 0;
  std::string name;
  board::AdapterKind kind;
  std::uint64_t guid = 0;
  std::uint32_t capabilities = 0;
  std::uint16_t lid = 0;
  std::uint16_t manager_lid = 0;
  std::string interface;  // its own
  std::string parent;     // the same, unless FABRIC_INTERFACE names a real one
  std::uint32_t ipv4 = 0;
  std::uint32_t mtu = 0;
  bool down = false;
};

// The port is taken to be up.
PortFacts facts_of(const board::Run& run, std::uint32_t device);

// By the rules themselves, since no process may have the device open to carry them out. A rule that
// shows here has fired.
bool is_port_down(const board::Run& run, std::uint32_t device);

}  // namespace fabric::uabi
