// Any text is either refused, or gives a description that stands for itself. So does any
// description.
#include <cstdlib>
#include <stdexcept>

#include "command/launch/adapter.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric::launch;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  std::string description;
  try {
    if (text.find("hca_id") == text.npos) return make_adapter(text), 0;
    description = choose_adapter(text, "input", {}).description;
  } catch (const std::invalid_argument&) {
    return 0;
  }
  if (choose_adapter(description).description != description) std::abort();
  return 0;
}
