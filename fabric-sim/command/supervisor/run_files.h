// The files that the processes of a run share: made before the first starts, and kept at the end.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "command/launch/node.h"
#include "command/supervisor/outcome.h"
#include "command/supervisor/plan.h"
#include "shared/board/run.h"

namespace fabric::supervisor {

// With the plan's rules on it, and a trace beside it.
std::unique_ptr<board::Run> make_board(const Plan& plan, const std::vector<launch::Node>& nodes,
                                       const std::string& directory);

// Copies what --out and --pcap ask for. Throws if the trace could not take every record.
void keep_files(const launch::Options& options, const board::Run& run, Outcome& outcome);

}  // namespace fabric::supervisor
