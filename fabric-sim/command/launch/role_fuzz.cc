// Any text is either refused, or is a role that is written and read back unchanged.
#include <cstdint>
#include <cstdlib>
#include <stdexcept>

#include "command/launch/role.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric::launch;
  Role role;
  try {
    role = parse_role({reinterpret_cast<const char*>(data), size});
  } catch (const std::invalid_argument&) {
    return 0;
  }
  if (parse_role(format_role(role)) != role) std::abort();
  return 0;
}
