// Tells whether a program can be reached by a preloaded library.
#pragma once

#include <optional>
#include <string>

#include "command/launch/node.h"

namespace fabric::launch {

// Where the node's device is a preloaded library, a static program cannot see it. Throws Refusal
// for one with libibverbs inside. Any other may only start other programs, and earns a warning.
std::optional<std::string> check_linkage(const Node& node, const std::string& program);

}  // namespace fabric::launch
