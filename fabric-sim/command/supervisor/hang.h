// What a run was doing when its time ran out, and where its processes crashed.
#pragma once

#include <span>
#include <string>

#include "command/supervisor/outcome.h"
#include "command/supervisor/processes.h"
#include "shared/board/run.h"

namespace fabric::supervisor {

// Puts the stack of each thread of the run, and what it waits for, into the trace and the outcome,
// and notes what is outstanding. It leaves the processes stopped, so call it just before ending
// them.
void record_hang(const board::Run& run, Processes& processes, Outcome& outcome);

// The same for the stacks that crashing threads have sent. `root` is Backend::root().
void record_crashes(const board::Run& run, std::span<const CrashStack> crashes,
                    const std::string& root, Outcome& outcome);

}  // namespace fabric::supervisor
