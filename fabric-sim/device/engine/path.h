// Where an address handle, or a connected QP, sends.
#pragma once

#include <infiniband/verbs.h>

#include <bit>

#include "device/link/frame.h"
#include "shared/trace/clue.h"

namespace fabric::engine {

struct Path {
  link::Envelope envelope;
  std::optional<wire::Gid> group;
  // Set if the adapter takes the address, but the network delivers nothing to it.
  trace::Clue dead_end;
};

// Throws Refusal.
Path resolve_path(const board::Settings& settings, std::uint32_t node, std::uint32_t device,
                  const ibv_ah_attr& address);

// The address that rdma_cm gives for the way from a port to an IP address, or to an IP group.
ibv_ah_attr address_to(const board::Settings& settings, link::Port from, const wire::Gid& ip);

// Why the network would lose the packet for its size, if it would.
trace::Clue too_long_for_network(const board::Adapter& adapter, const link::Envelope& envelope,
                                 const wire::Header& header, std::size_t payload_size);

inline ibv_mtu mtu_code(std::uint32_t bytes) {
  return static_cast<ibv_mtu>(std::countr_zero(bytes >> 7));
}

}  // namespace fabric::engine
