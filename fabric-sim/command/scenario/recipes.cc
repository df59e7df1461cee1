#include "command/scenario/recipes.h"

#include <algorithm>

#include "command/launch/files.h"
#include "command/launch/installation.h"
#include "command/launch/status.h"
#include "shared/rules/spelling.h"

namespace fabric::scenario {
namespace {

constexpr std::string_view kExtension = ".toml";

std::string recipe_directory() { return launch::installed("share/fabric-sim/recipes"); }

}  // namespace

launch::Words recipe_names() {
  launch::Words names;
  for (const std::string& file : launch::list_directory(recipe_directory())) {
    if (file.ends_with(kExtension))
      names.push_back(file.substr(0, file.size() - kExtension.size()));
  }
  if (names.empty()) throw launch::Refusal("there are no recipes in " + recipe_directory());
  return names;
}

std::string recipe_file(const std::string& name) {
  const launch::Words names = recipe_names();
  if (std::ranges::find(names, name) == names.end()) {
    const std::vector<std::string_view> known(names.begin(), names.end());
    throw launch::Refusal(rules::unknown_word("recipe", name, known) +
                          " `fabric-sim recipes` lists them.");
  }
  return recipe_directory().append("/").append(name).append(kExtension);
}

std::string scenario_file(const std::string& file_or_recipe) {
  // `--out NAME` may well have left a directory of the recipe's name.
  const bool is_file = launch::exists(file_or_recipe) && !launch::exists(file_or_recipe + "/");
  const bool is_word = file_or_recipe.find_first_of("/.") == std::string::npos;
  return is_word && !is_file ? recipe_file(file_or_recipe) : file_or_recipe;
}

}  // namespace fabric::scenario
