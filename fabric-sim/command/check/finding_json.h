// A finding as run.json has it.
#pragma once

#include "command/check/finding.h"
#include "command/stacks/frame_json.h"

namespace fabric::check {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Place, what, node, stack)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, kind, certain, node, pid, message, places, remedy)

}  // namespace fabric::check
