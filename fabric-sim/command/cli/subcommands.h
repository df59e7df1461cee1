// Every subcommand. Each is described and carried out by the file of its name.
#pragma once

#include <vector>

#include "command/cli/syntax.h"

namespace fabric::cli {

Subcommand run_subcommand();
Subcommand on_subcommand();
Subcommand fault_subcommand();
Subcommand stat_subcommand();
Subcommand recipes_subcommand();
Subcommand sweep_subcommand();  // these three are in explore.cc
Subcommand replay_subcommand();
Subcommand shrink_subcommand();
Subcommand report_subcommand();
Subcommand doctor_subcommand();
Subcommand conformance_subcommand();
Subcommand demo_subcommand();

// In the order of --help.
// clang-format off
inline std::vector<Subcommand> subcommands() {
  return {
      run_subcommand(),
      on_subcommand(),
      fault_subcommand(),
      stat_subcommand(),
      recipes_subcommand(),
      sweep_subcommand(),
      replay_subcommand(),
      shrink_subcommand(),
      report_subcommand(),
      doctor_subcommand(),
      conformance_subcommand(),
      demo_subcommand(),
  };
}
// clang-format on

}  // namespace fabric::cli
