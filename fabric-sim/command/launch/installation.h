// Finds the command's parts relative to its own file, so that any prefix works and can be moved.
#pragma once

#include <string>
#include <string_view>

namespace fabric::launch {

// The running fabric-sim.
std::string own_executable();

// The directory that holds bin/, lib/, libexec/ and share/.
std::string installation_prefix();

// The absolute path of a part, such as "libexec/fabric-sim/demo". Throws Refusal if it is missing.
std::string installed(std::string_view part);

}  // namespace fabric::launch
