// What a cluster's administrator would set up, so that mpirun spreads a job over the nodes.
#pragma once

#include "command/launch/node.h"

namespace fabric::launch {

inline constexpr const char* kHostFileVariable = "FABRIC_HOSTFILE";

// The variables for a node that has a host file, but for those that the caller has set itself.
Environment launcher_defaults(const Node& node);

}  // namespace fabric::launch
