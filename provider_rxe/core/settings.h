// What the environment may tune. It is read each time an IA opens.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace daplrxe::core {

struct Settings {
  // One step of finding the peer: its address, or the route to it.
  struct Resolution {
    int timeout_ms;
    int attempts;
  };

  // Also sets the log mask. A bad value is reported and ignored.
  static Settings from_environment();

  std::optional<uint8_t> ack_timer;  // Otherwise rdma_cm derives it from the path.
  uint8_t ack_retries;
  uint8_t rnr_timer;
  uint8_t rnr_retries;
  Resolution address;
  Resolution route;
  uint32_t max_inline;
  std::chrono::microseconds spin;
  std::chrono::milliseconds disconnect_timeout;
};

}  // namespace daplrxe::core
