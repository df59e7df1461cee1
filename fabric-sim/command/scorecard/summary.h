// Results as text for a terminal.
#pragma once

#include "command/scorecard/results.h"

namespace fabric::scorecard {

// The verdict and the name, with the test's output beneath.
std::string describe(const TestResult& test);

// A line for each version of DAT, and beneath it one for each tag.
std::string score(const std::vector<TestResult>& tests);

std::string describe(const Cell& cell);

// The totals of each kind of coverage, after every cell or after the gaps alone.
enum class Detail { kGaps, kEveryCell };
std::string describe(const std::vector<Cell>& matrix, Detail detail);

}  // namespace fabric::scorecard
