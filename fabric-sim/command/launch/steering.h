// The environment variables that steer RDMA libraries, which a recording keeps.
#pragma once

#include <string_view>

#include "command/launch/process.h"

namespace fabric::launch {

// By its name it is for such a library, and neither its name nor its value looks like a secret's.
bool is_recordable(std::string_view name, std::string_view value);

// Those of this process.
Environment steering_variables();

}  // namespace fabric::launch
