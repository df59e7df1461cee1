// What a run was doing when its time ran out.
#pragma once

#include "board/run.h"

namespace fabric::supervisor {

// Traces each blocked thread, and notes what is outstanding. Call it before stopping the run.
void record_standstill(const board::Run& run);

}  // namespace fabric::supervisor
