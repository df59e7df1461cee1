// Where an address handle, or a connected QP, sends.
#pragma once

#include <infiniband/verbs.h>

#include "device/link/frame.h"

namespace fabric::engine {

struct Path {
  link::Envelope envelope;
  std::optional<wire::Gid> group;
};

// Throws Refusal.
Path resolve_path(const board::Settings& settings, std::uint32_t node, std::uint32_t device,
                  const ibv_ah_attr& address);

}  // namespace fabric::engine
