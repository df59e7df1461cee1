// Lines on standard error, chosen by the DAPL_DBG_TYPE mask.
#pragma once

#include <cstdint>

namespace daplrxe {

// The bits are those that users of the OFA provider already know.
enum class Log : uint32_t {
  kError = 0x1,
  kWarning = 0x2,
  kConnection = 0x8,
  kAdapter = 0x20,
  kFailedTransfer = 0x80,
};

void set_log_mask(uint32_t mask);

[[gnu::format(printf, 2, 3)]] void log(Log topic, const char* format, ...);

}  // namespace daplrxe
