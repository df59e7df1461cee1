// The variables by which the supervisor tells a process of the role that it belongs to.
#pragma once

#include <cstdlib>
#include <string_view>

namespace fabric::board {

inline constexpr const char* kRoleVariable = "FABRIC_ROLE";

// Set where standard output is a pipe only so that the supervisor can label it.
inline constexpr const char* kLabelledVariable = "FABRIC_ROLE_LABELLED";

// Empty if the process has none, as one that came in from another terminal.
inline std::string_view own_role() {
  const char* const name = std::getenv(kRoleVariable);
  return name != nullptr ? name : "";
}

}  // namespace fabric::board
