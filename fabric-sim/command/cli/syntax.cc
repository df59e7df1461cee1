#include "command/cli/syntax.h"

#include <stdexcept>

#include "command/scenario/recipes.h"
#include "command/scenario/scenario.h"
#include "shared/rules/quantity.h"

namespace fabric::cli {

Setter store(std::string& text) {
  return [&text](const std::string& value) {
    // Most likely a script's variable was not set, which must not pass for leaving the flag out.
    if (value.empty()) throw std::invalid_argument("it must not be empty");
    text = value;
  };
}

Setter store(launch::Words& list) {
  return [&list](const std::string& value) { list.push_back(value); };
}

Setter store(bool& present) {
  return [&present](const std::string&) { present = true; };
}

Setter store(int& number, int least, int most) {
  return [&number, least, most](const std::string& value) {
    number = static_cast<int>(rules::parse_number(value, least, most));
  };
}

Setter store(Duration& duration) {
  return [&duration](const std::string& value) { duration = rules::parse_duration(value); };
}

void add_run_options(Subcommand& subcommand, launch::Options& options) {
  // First, so that flags replace its values and add to its lists.
  const auto load = [&options](const std::string& name) {
    // A sweep has defaults of its own.
    options = scenario::load(scenario::scenario_file(name), options).options;
  };
  subcommand.options.push_back({"--scenario", "FILE",
                                "Start from the options saved in a TOML file, or from a recipe",
                                load});
  for (const launch::OptionSpec& spec : launch::option_specs()) {
    subcommand.options.push_back({
        .name = "--" + std::string(spec.name),
        .value = std::string(spec.value),
        .help = std::string(spec.help),
        .set = [&options, &spec](const std::string& value) { spec.set(options, value); },
        .repeats = spec.repeats,
    });
  }
  subcommand.command = [&options](const launch::Words& words) {
    if (!words.empty()) options.command = words;
  };
}

void add_run_selector(Subcommand& subcommand, std::string& name) {
  subcommand.options.push_back(
      {"--run", "ID", "Which run, from outside it and when several are live", store(name)});
}

}  // namespace fabric::cli
