// The coverage matrix: what could be seen, against what was.
#pragma once

#include "command/scorecard/records.h"

namespace fabric::scorecard {

// There is a cell for each value in DAT's headers, and each return type that the catalogue,
// conformance/dat/matrix.txt, lists for a call. Anything else that was seen is an unlisted cell.
// Throws launch::Refusal for a line of it that is malformed, or names nothing in the headers.
std::vector<Cell> build_matrix(const std::string& catalogue, const Records& records);

}  // namespace fabric::scorecard
