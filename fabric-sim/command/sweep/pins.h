// From a recorded run to the options that repeat its faults.
#pragma once

#include <string>

#include "command/sweep/recording.h"

namespace fabric::sweep {

// Whether the trace reached its size limit, and so lacks the later firings.
bool is_cut_short(const Recording& recording);

// What repeats the faults that fired, as lines for --pins: each once, in the order of firing. Rules
// that the run's own programs added are left out, since they will add them again. For a trace that
// is cut short, these are the rules as they were given, which the seed repeats. Throws
// launch::Refusal if the trace is damaged.
launch::Words pinned_faults(const Recording& recording);

// The options with these faults instead of their own. A few become --fault; more go into `file`.
launch::Options with_pins(launch::Options options, const launch::Words& pins,
                          const std::string& file);

// Sets the variables that the recorded run had and we lack, and says on standard error which
// differ. Returns the former, as assignments for a shell.
launch::Words restore_variables(const supervisor::Outcome& recorded);

}  // namespace fabric::sweep
