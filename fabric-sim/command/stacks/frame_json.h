// A frame as run.json has it.
#pragma once

#include <nlohmann/json.hpp>

#include "command/stacks/frame.h"

namespace fabric::stacks {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Frame, function, file, line, module, offset)

}  // namespace fabric::stacks
