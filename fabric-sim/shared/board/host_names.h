// The names that a node has and shows. Its host name is the same in every run, and is never left to
// DNS or to ssh.
#pragma once

#include <strings.h>

#include <charconv>
#include <cstdint>
#include <cstdlib>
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

// The node is in a container with a network of its own, which is left as it is.
inline bool keeps_wildcard() {
  const char* const value = std::getenv("FABRIC_KEEP_WILDCARD");
  return value != nullptr && *value != '\0' && std::string_view(value) != "0";
}

// Whether a node lists this interface of the machine's beside its own.
inline bool node_lists_interface(std::string_view name) {
  const char* const chosen = std::getenv("FABRIC_INTERFACE");
  return name == "lo" || (chosen != nullptr && name == chosen) || keeps_wildcard();
}

}  // namespace fabric::board
