// The causes of a run's errors: into its outcome, its trace and its summary.
#pragma once

#include "command/causes/joiner.h"
#include "command/supervisor/outcome.h"
#include "shared/board/run.h"

namespace fabric::supervisor {

// Once the joiner has had the whole trace.
void record_causes(causes::Joiner& joiner, const board::Run& run, Outcome& outcome);

launch::Words cause_lines(const Outcome& outcome);

}  // namespace fabric::supervisor
