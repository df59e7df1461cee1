// Every subcommand. Each is described and carried out by the file of its name.
#pragma once

#include <vector>

#include "cli/syntax.h"

namespace fabric::cli {

Subcommand run_subcommand();
Subcommand on_subcommand();
Subcommand fault_subcommand();
Subcommand recipes_subcommand();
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
      recipes_subcommand(),
      doctor_subcommand(),
      conformance_subcommand(),
      demo_subcommand(),
  };
}
// clang-format on

}  // namespace fabric::cli
