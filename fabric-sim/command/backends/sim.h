// The sim back end. The device is a preloaded library that sets itself up, so there is little to do
// here but choose the addresses.
#pragma once

#include "command/backends/backend.h"

namespace fabric::backends {

std::unique_ptr<Backend> make_sim(const launch::Options& options);

}  // namespace fabric::backends
