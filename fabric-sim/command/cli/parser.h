// Reads a command line by the subcommands' syntax.
#pragma once

#include "command/cli/syntax.h"

namespace fabric::cli {

// Calls the setters of the subcommand that `arguments` name, and returns its action. Returns an
// action that prints the answer for --help. Throws launch::Refusal for a mistake.
std::function<int()> parse(const Subcommand& program, launch::Words arguments);

}  // namespace fabric::cli
