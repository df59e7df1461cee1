// Each test in a run of its own on sim also checks the causes that the run gave for its errors.
#pragma once

#include <string>

#include "harness/fabric.h"

namespace scenarios {

// `result` is the run's run.json.
void check_causes(const Options& options, const std::string& result);

}  // namespace scenarios
