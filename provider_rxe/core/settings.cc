// Reads the DAPL_* variables.
#include "core/settings.h"

#include <cstdlib>

#include "verbs/log.h"

namespace daplrxe::core {
namespace {

std::optional<uint32_t> number_from(const char* variable, uint32_t least, uint32_t most) {
  const char* text = std::getenv(variable);
  if (text == nullptr) return std::nullopt;
  char* end = nullptr;
  const long long value = std::strtoll(text, &end, 0);
  if (end != text && *end == '\0' && value >= least && value <= most) return value;
  log(Log::kError, "ignoring %s=%s: it must be a number from %u to %u", variable, text, least,
      most);
  return std::nullopt;
}

Settings::Resolution resolution_from(const char* timeout, const char* attempts) {
  return {static_cast<int>(number_from(timeout, 1, INT32_MAX).value_or(4000)),
          static_cast<int>(number_from(attempts, 1, INT32_MAX).value_or(15))};
}

}  // namespace

Settings Settings::from_environment() {
  set_log_mask(
      number_from("DAPL_DBG_TYPE", 0, UINT32_MAX).value_or(static_cast<uint32_t>(Log::kError)));
  const auto code = [](const char* variable, uint32_t most) -> std::optional<uint8_t> {
    return number_from(variable, 0, most);
  };
  return {
      .ack_timer = code("DAPL_ACK_TIMER", 31),
      // Soft-RoCE takes 7 to mean for ever, and would never report a dead link.
      .ack_retries = code("DAPL_ACK_RETRY", 7).value_or(6),
      .rnr_timer = code("DAPL_RNR_TIMER", 31).value_or(12),
      .rnr_retries = code("DAPL_RNR_RETRY", 7).value_or(7),
      .address = resolution_from("DAPL_CM_ARP_TIMEOUT_MS", "DAPL_CM_ARP_RETRY_COUNT"),
      .route = resolution_from("DAPL_CM_ROUTE_TIMEOUT_MS", "DAPL_CM_ROUTE_RETRY_COUNT"),
      .max_inline = number_from("DAPL_MAX_INLINE", 0, 4096).value_or(64),
      .spin = std::chrono::microseconds(number_from("DAPL_WAIT_SPIN_US", 0, 1000000).value_or(100)),
      .disconnect_timeout = std::chrono::milliseconds(
          number_from("DAPL_DISCONNECT_TIMEOUT_MS", 1, INT32_MAX).value_or(5000)),
  };
}

}  // namespace daplrxe::core
