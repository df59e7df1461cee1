// What a run was doing when its time ran out.
#pragma once

#include "shared/board/run.h"

namespace fabric::supervisor {

// Traces each blocked thread, and notes what is outstanding. Call it before stopping the run.
void record_hang(const board::Run& run);

}  // namespace fabric::supervisor
