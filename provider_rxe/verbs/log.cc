// Formats each log line on the stack and writes it whole.
#include "verbs/log.h"

#include <unistd.h>

#include <atomic>
#include <cstdarg>
#include <cstdio>

namespace daplrxe {
namespace {

std::atomic<uint32_t> log_mask{static_cast<uint32_t>(Log::kError)};

}  // namespace

void set_log_mask(uint32_t mask) { log_mask = mask; }

void log(Log topic, const char* format, ...) {
  if ((log_mask & static_cast<uint32_t>(topic)) == 0) return;
  char text[512];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  std::fprintf(stderr, "daplrxe[%d]: %s\n", getpid(), text);
}

}  // namespace daplrxe
