// `fabric-sim recipes`: lists the scenarios that come with the command, or prints one.
#include "command/scenario/recipes.h"

#include <fmt/core.h>

#include <memory>

#include "command/cli/subcommands.h"
#include "command/launch/files.h"
#include "command/scenario/scenario.h"

namespace fabric::cli {
namespace {

int show_recipes(const std::string& chosen) {
  if (!chosen.empty()) {
    fmt::print("{}", launch::read_file(scenario::recipe_file(chosen)));
    return 0;
  }
  for (const std::string& name : scenario::recipe_names()) {
    fmt::print("{:<26}{}\n", name, scenario::load(scenario::recipe_file(name)).title);
  }
  return 0;
}

}  // namespace

Subcommand recipes_subcommand() {
  const auto chosen = std::make_shared<std::string>();
  return {
      .name = "recipes",
      .summary = "List failures from the field that you can put your program through",
      .details =
          R"(A recipe is a scenario file. Run one by its name, or print it and edit your copy.

  fabric-sim run --scenario partition-mid-transfer --server ./server -- ./client {server}
  fabric-sim recipes partition-mid-transfer > mine.toml)",
      .options = {{.name = "NAME", .help = "Print this recipe", .set = store(*chosen)}},
      .action = [chosen] { return show_recipes(*chosen); },
  };
}

}  // namespace fabric::cli
