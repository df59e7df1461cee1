// The nodes' host names. They are the same in every run, and none is ever left to DNS or to ssh.
#pragma once

#include <strings.h>

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fabric::board {

inline constexpr std::string_view kHostPrefix = "fabric-node";

inline std::string host_name(std::uint32_t node) {
  return std::string(kHostPrefix) + std::to_string(node);
}

// The number in a name of that form, in any case and with any domain. The run may lack that node.
inline std::optional<std::uint32_t> number_in_host_name(std::string_view name) {
  name = name.substr(0, name.find('.'));
  if (name.size() <= kHostPrefix.size() ||
      ::strncasecmp(name.data(), kHostPrefix.data(), kHostPrefix.size()) != 0) {
    return std::nullopt;
  }
  std::uint32_t number = 0;  // as it stays if it is too large
  const char* const end = name.data() + name.size();
  const bool numeric = std::from_chars(name.data() + kHostPrefix.size(), end, number).ptr == end;
  return numeric ? std::optional(number) : std::nullopt;
}

}  // namespace fabric::board
