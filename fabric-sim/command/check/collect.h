// From the trace's records of misuse to the findings that a user reads.
#pragma once

#include <functional>
#include <span>

#include "command/check/finding.h"
#include "command/check/suppressions.h"
#include "shared/trace/record.h"

namespace fabric::check {

struct Findings {
  std::vector<Finding> shown;  // errors first
  std::size_t suppressed = 0;
};

// Gives the frames of a `place` record's stack.
using Resolve = std::function<stacks::Frames(const trace::Entry&)>;

// `records` are the trace's of the kinds `finding` and `place`, in order. Findings of one kind at
// the same lines of source become one, whichever process made them, and whoever called those lines.
Findings collect(std::span<const trace::Entry> records, const Suppressions& suppressions,
                 const Resolve& resolve);

}  // namespace fabric::check
