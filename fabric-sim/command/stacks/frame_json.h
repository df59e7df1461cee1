// Frames and threads' stacks as run.json has them.
#pragma once

#include <nlohmann/json.hpp>

#include "command/stacks/thread_stack.h"

namespace fabric::stacks {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Frame, function, file, line, module, offset)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ThreadStack, node, pid, thread, program, state, call, awaited,
                                   frames, refusal)

}  // namespace fabric::stacks
