// The subcommands' syntax, written out for people and for shells.
#pragma once

#include <string>

#include "command/cli/syntax.h"

namespace fabric::cli {

// What --help prints. `name` is the whole name, such as "fabric-sim run".
std::string help_text(const std::string& name, const Subcommand& subcommand);

// fabric-sim(1), in roff.
std::string manual_page(const Subcommand& program);

// A completion script for bash, which zsh also reads after `bashcompinit`.
std::string bash_completion(const Subcommand& program);

}  // namespace fabric::cli
