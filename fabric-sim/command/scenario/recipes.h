// Recipes: the scenarios that are installed with the command, each a failure from the field.
#pragma once

#include <string>

#include "command/launch/words.h"

namespace fabric::scenario {

launch::Words recipe_names();

// Throws launch::Refusal, with the nearest name.
std::string recipe_file(const std::string& name);

// The file that --scenario means. A plain word that names no file is a recipe.
std::string scenario_file(const std::string& file_or_recipe);

}  // namespace fabric::scenario
