// What fabric-sim does under the name `ssh`, which it has first in the PATH of a run: it starts a
// command on a node, and leaves every other host to the real ssh.
#pragma once

#include "command/launch/words.h"

namespace fabric::cli {

// Returns the exit status, as ssh would.
int stand_in_for_ssh(const std::string& called_as, const launch::Words& arguments);

}  // namespace fabric::cli
