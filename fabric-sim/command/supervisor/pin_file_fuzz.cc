// The file of --pins.
#include <sstream>

#include "command/launch/status.h"
#include "command/supervisor/pin_file.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::istringstream text({reinterpret_cast<const char*>(data), size});
  try {
    fabric::supervisor::PinFile().read(text, "pins", {});
  } catch (const fabric::launch::Refusal&) {
    // The one way to fail.
  }
  return 0;
}
