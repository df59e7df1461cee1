// The layers around a transport packet on a real wire: Ethernet, IP, UDP and the ICRC. The rings
// leave them out; UD receivers and captures need them.
#pragma once

#include <vector>

#include "device/wire/types.h"

namespace fabric::wire {

struct IpPath {
  Gid source;
  Gid destination;
  std::uint8_t traffic_class = 0;
  std::uint8_t hop_limit = 64;
};

// The first 40 bytes of a UD receive: an IPv6 header, or an IPv4 header in the last 20.
using Grh = std::array<std::byte, 40>;
Grh make_grh(const IpPath& path, std::size_t packet_size);
// InfiniBand's own, which RoCE v1 has too.
Grh make_infiniband_grh(const IpPath& path, std::size_t packet_size);

// A whole Ethernet frame around `packet` (its headers and payload), without the FCS.
std::vector<std::byte> make_ethernet_frame(const IpPath& path, QpNumber flow, Bytes packet);

}  // namespace fabric::wire
