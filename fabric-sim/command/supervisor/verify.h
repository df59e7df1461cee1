// --verify: the user's own verdict on what a run produced.
#pragma once

#include <string>

#include "command/supervisor/supervisor.h"

namespace fabric::supervisor {

// With --verify, the programs and the verifier find an empty directory of the run's own under this
// name, so that runs side by side need not share a file.
inline constexpr const char* kScratchVariable = "FABRIC_TMP";
inline std::string scratch_of(const std::string& directory) { return directory + "/tmp"; }

// Call it once the run's processes have gone. It runs the script, outside the fabric, if the run
// claims to have succeeded.
void verify(const Post& post, Outcome& outcome);

}  // namespace fabric::supervisor
