#include "scenario/recipes.h"

#include <algorithm>

#include "faults/spelling.h"
#include "run/files.h"
#include "run/installation.h"
#include "run/status.h"

namespace fabric::scenario {
namespace {

constexpr std::string_view kExtension = ".toml";

std::string recipe_directory() { return run::installed("share/fabric-sim/recipes"); }

}  // namespace

run::Words recipe_names() {
  run::Words names;
  for (const std::string& file : run::list_directory(recipe_directory())) {
    if (file.ends_with(kExtension))
      names.push_back(file.substr(0, file.size() - kExtension.size()));
  }
  if (names.empty()) throw run::Refusal("there are no recipes in " + recipe_directory());
  return names;
}

std::string recipe_file(const std::string& name) {
  const run::Words names = recipe_names();
  if (std::ranges::find(names, name) == names.end()) {
    const std::vector<std::string_view> known(names.begin(), names.end());
    throw run::Refusal(faults::unknown_word("recipe", name, known) +
                       " `fabric-sim recipes` lists them.");
  }
  return recipe_directory().append("/").append(name).append(kExtension);
}

std::string scenario_file(const std::string& file_or_recipe) {
  // `--out NAME` may well have left a directory of the recipe's name.
  const bool is_file = run::exists(file_or_recipe) && !run::exists(file_or_recipe + "/");
  const bool is_word = file_or_recipe.find_first_of("/.") == std::string::npos;
  return is_word && !is_file ? recipe_file(file_or_recipe) : file_or_recipe;
}

}  // namespace fabric::scenario
