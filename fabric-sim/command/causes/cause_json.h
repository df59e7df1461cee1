// A cause as run.json has it.
#pragma once

#include <nlohmann/json.hpp>

#include "command/causes/cause.h"

namespace fabric::causes {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Error, kind, name, text, node, pid, conn, count, time_ns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Cause, code, why, rule, serious, errors, flushed, repeats)

}  // namespace fabric::causes
