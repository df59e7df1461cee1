// The standby is a process that shares the memory of one that uses the sim device, and runs that
// device while its owner is stopped. It is part of the adapter and not of the user's program.
#pragma once

#include <string_view>

namespace fabric::board {

// What /proc/PID/comm has for a standby.
inline constexpr std::string_view kStandbyName = "fabric-standby";

}  // namespace fabric::board
