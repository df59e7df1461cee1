// Any text is either refused, or is a scenario that is saved and read back unchanged.
#include <cstdlib>

#include "command/launch/status.h"
#include "command/scenario/scenario.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric::scenario;
  Scenario scenario;
  try {
    scenario = parse({reinterpret_cast<const char*>(data), size}, "input");
  } catch (const fabric::launch::Refusal&) {
    return 0;
  }
  if (size > kMaxLineLength / 8) return 0;  // escaped, its text may outgrow a line
  const std::string saved = to_toml(scenario);
  if (to_toml(parse(saved, "saved")) != saved) std::abort();
  return 0;
}
