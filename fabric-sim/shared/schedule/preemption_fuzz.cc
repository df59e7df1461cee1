// Any text is either refused, or is a list that is written and read back unchanged.
#include <cstdlib>
#include <stdexcept>

#include "shared/schedule/preemption.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric::schedule;
  std::vector<Preemption> list;
  try {
    list = parse_preemptions({reinterpret_cast<const char*>(data), size});
  } catch (const std::invalid_argument&) {
    return 0;
  }
  if (parse_preemptions(format_preemptions(list)) != list) std::abort();
  return 0;
}
