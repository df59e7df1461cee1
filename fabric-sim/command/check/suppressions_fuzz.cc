#include "command/check/suppressions.h"
#include "command/launch/status.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(reinterpret_cast<const char*>(data), size);
  fabric::check::Suppressions suppressions;
  try {
    suppressions.parse(text, "fuzz");
  } catch (const fabric::launch::Refusal&) {
    return 0;
  }
  suppressions.covers("shared-buffer", {{"post_receives", "/src/client.c", 1, text}});
  return 0;
}
