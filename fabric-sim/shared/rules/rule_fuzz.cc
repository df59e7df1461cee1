// Any text is either refused, or is a rule that is written and read back unchanged.
#include <cstdlib>

#include "shared/rules/language.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fabric::rules;
  Rule rule;
  try {
    rule = parse_rule({reinterpret_cast<const char*>(data), size});
  } catch (const RuleError&) {
    return 0;
  }
  if (parse_rule(format_rule(rule)) != rule) std::abort();
  return 0;
}
