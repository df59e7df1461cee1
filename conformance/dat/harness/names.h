// The names of DAT's values, taken from the headers at build time so that none can be left out.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace conformance {

struct Name {
  std::string_view enumeration;  // DAT_EVENT_NUMBER
  std::string_view text;         // DAT_SOFTWARE_EVENT
  uint32_t value;
};

std::span<const Name> all_names();

// The number itself if it has no name.
std::string name_of(std::string_view enumeration, uint32_t value);

// Such as "DAT_INVALID_STATE(DAT_INVALID_STATE_PZ_IN_USE)".
std::string describe_return(uint32_t status);

}  // namespace conformance
