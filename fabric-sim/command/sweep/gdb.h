// An exact run with one of its programs under gdb.
#pragma once

#include "command/supervisor/outcome.h"

namespace fabric::sweep {

// gdb has the terminal. When it ends, the run goes on to its own end. Throws launch::Refusal.
supervisor::Outcome run_under_gdb(const launch::Options& options, const launch::Words& arguments);

}  // namespace fabric::sweep
