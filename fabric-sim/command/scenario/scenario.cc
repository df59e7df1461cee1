#include "command/scenario/scenario.h"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "command/launch/files.h"
#include "command/launch/status.h"
#include "shared/rules/language.h"
#include "shared/rules/quantity.h"
#include "shared/rules/spelling.h"

namespace fabric::scenario {
namespace {

[[noreturn]] void refuse_line(const std::string& file, std::size_t line, std::string_view cause) {
  throw launch::Refusal(fmt::format("{}:{}: {}", rules::printable(file), line, cause));
}

// Long lines are refused because each dot of a TOML key costs the parser a level of recursion.
void check_text(std::string_view text, const std::string& file) {
  if (text.size() > kMaxFileSize) {
    refuse_line(file, 1, fmt::format("a scenario has at most {} MiB", kMaxFileSize >> 20));
  }
  std::size_t number = 0;
  for (const std::string& line : launch::split(text, '\n')) {
    ++number;
    if (line.find('\0') != std::string::npos)
      refuse_line(file, number, "this is not UTF-8 text; save the file as UTF-8");
    if (line.size() > kMaxLineLength) {
      refuse_line(file, number, fmt::format("a line has at most {} KiB", kMaxLineLength >> 10));
    }
  }
}

// A table is sorted by key, and the first mistake in the file is the one to report.
auto in_file_order(const toml::table& table) {
  std::vector<std::pair<std::string_view, const toml::node*>> entries;
  for (const auto& [key, node] : table) entries.emplace_back(key.str(), &node);
  std::ranges::sort(entries, {},
                    [](const auto& entry) { return entry.second->source().begin.line; });
  return entries;
}

class Loader {
 public:
  Loader(const std::string& file, const launch::Options& defaults)
      : file_(file), scenario_{.options = defaults} {}

  Scenario load(const toml::table& table) {
    check_version(table);
    for (const auto& [key, node] : in_file_order(table)) read(key, *node);
    return std::move(scenario_);
  }

 private:
  [[noreturn]] void refuse(const toml::node& node, std::string_view cause) const {
    refuse_line(file_, node.source().begin.line, cause);
  }

  void check_version(const toml::table& table) const {
    const toml::node* const version = table.get("version");
    if (version == nullptr)
      refuse_line(file_, 1, fmt::format("a scenario begins with `version = {}`", kVersion));
    if (const std::string text = scalar("version", *version);
        text != "1" && text != std::to_string(kVersion)) {
      refuse(*version,
             fmt::format("the scenario has version {}, and this fabric-sim reads versions 1 to {}",
                         rules::quoted_word(text), kVersion));
    }
  }

  // As it would be typed after the flag.
  std::string scalar(std::string_view key, const toml::node& node) const {
    if (const auto* const number = node.as_integer()) return std::to_string(number->get());
    if (const auto* const number = node.as_floating_point())
      return fmt::format("{}", number->get());
    const auto* const text = node.as_string();
    if (text == nullptr) refuse(node, fmt::format("{}: expected text in quotes, or a number", key));
    if (text->get().find('\0') != std::string::npos)
      refuse(node, fmt::format("{}: a value cannot hold a NUL", key));
    return text->get();
  }

  void read(std::string_view key, const toml::node& node) {
    std::vector<std::string_view> known{"version", "title", "description", "command"};
    for (const launch::OptionSpec& spec : launch::option_specs()) {
      if (spec.name == key) return read_option(spec, node);
      known.push_back(spec.name);
    }
    if (key == "title") {
      scenario_.title = scalar(key, node);
    } else if (key == "description") {
      scenario_.description = scalar(key, node);
    } else if (key == "command") {
      scenario_.options.command = words_in(node);
    } else if (key != "version") {
      refuse(node, rules::unknown_word("key", key, known));
    }
  }

  launch::Words words_in(const toml::node& node) const {
    const toml::array* const words = node.as_array();
    if (words == nullptr)
      refuse(node, R"(command: expected a list of words, such as ["rping", "-c"])");
    launch::Words command;
    for (const toml::node& word : *words) {
      // 1.10 would become 1.1.
      if (!word.is_string()) refuse(word, "command: put every word in quotes");
      command.push_back(scalar("command", word));
    }
    return command;
  }

  void read_role(const toml::table& table) {
    launch::Role role;
    for (const auto& [key, node] : in_file_order(table)) {
      const toml::table* const variables = key == "env" ? node->as_table() : nullptr;
      if (variables == nullptr) {
        read_role_key(role, std::string(key), *node);
        continue;
      }
      for (const auto& [name, value] : in_file_order(*variables)) {
        read_role_key(role, fmt::format("{}{}", launch::kVariablePrefix, name), *value);
      }
    }
    if (role.name.empty() || role.command.empty()) {
      refuse(table, "a role needs a name and a command; each role begins with [[role]]");
    }
    try {
      launch::add_role(scenario_.options, std::move(role));
    } catch (const std::invalid_argument& error) {
      refuse(table, fmt::format("role: {}", error.what()));
    }
  }

  void read_role_key(launch::Role& role, const std::string& key, const toml::node& node) const {
    const std::string shown = rules::printable(key);
    if (std::ranges::count(launch::option_specs(), key, &launch::OptionSpec::name) != 0 &&
        std::ranges::count(launch::kRoleKeys, key) == 0) {
      refuse(node, shown + " belongs to the whole run: put it before the first [[role]]");
    }
    // 1.10 would become 1.1.
    if (node.is_floating_point()) refuse(node, shown + ": put the value in quotes");
    const std::string value = key == "command" && node.is_array()
                                  ? launch::shell_join(words_in(node))
                              : node.is_boolean() ? (node.value_or(false) ? "true" : "false")
                                                  : scalar(shown, node);
    try {
      launch::set_role_key(role, key, value);
    } catch (const std::invalid_argument& error) {
      refuse(node, fmt::format("role: {}", error.what()));
    }
  }

  void read_option(const launch::OptionSpec& spec, const toml::node& node) {
    const toml::array* const list = node.as_array();
    if (list == nullptr) return read_value(spec, node);
    if (!spec.repeats) refuse(node, fmt::format("{}: expected one value, not a list", spec.name));
    for (const toml::node& item : *list) read_value(spec, item);
  }

  // Rules and events are checked here too, while their line is known.
  void read_value(const launch::OptionSpec& spec, const toml::node& node) {
    if (spec.name == "role" && node.is_table()) return read_role(*node.as_table());
    const bool is_switch = spec.value.empty();
    if (is_switch && !node.is_boolean())
      refuse(node, fmt::format("{}: expected true or false, without quotes", spec.name));
    const std::string value =
        is_switch ? fmt::format("{}", node.value_or(false)) : scalar(spec.name, node);
    try {
      if (spec.name == "fault") rules::parse_rule(value);
      if (spec.name == "expect" || spec.name == "until") launch::event_names(value);
      spec.set(scenario_.options, value);
    } catch (const std::invalid_argument& error) {
      refuse(node, fmt::format("{}: {}", spec.name, error.what()));
    }
  }

  const std::string& file_;
  Scenario scenario_;
};

std::string toml_string(const std::string& text) {
  const toml::value<std::string> value(text);
  std::ostringstream out;
  out << toml::toml_formatter(value, toml::format_flags::allow_unicode_strings);
  return out.str();
}

// TOML's integers end at 2^63, short of the largest seeds.
std::string toml_scalar(const launch::OptionSpec& spec, const std::string& value) {
  const bool bare = (spec.value == "N" || spec.value == "F") && value.size() < 19;
  return bare || spec.value.empty() ? value : toml_string(value);
}

std::string toml_list(std::string_view key, launch::Words values) {
  constexpr std::size_t kWidth = 80;
  std::ranges::transform(values, values.begin(), toml_string);
  const std::string flat = launch::join(values, ", ");
  return flat.size() <= kWidth
             ? fmt::format("{} = [{}]\n", key, flat)
             : fmt::format("{} = [\n  {},\n]\n", key, launch::join(values, ",\n  "));
}

std::string toml_role(const launch::Role& role) {
  std::string text = fmt::format("\n[[role]]\nname = {}\n", toml_string(role.name));
  for (const auto& [key, value] : launch::role_settings(role)) {
    text +=
        fmt::format("{} = {}\n", key, key == "node" || key == "wait" ? value : toml_string(value));
  }
  return text + fmt::format("command = {}\n", toml_string(role.command.back()));
}

}  // namespace

Scenario parse(std::string_view text, const std::string& file, const launch::Options& defaults) {
  check_text(text, file);
  try {
    return Loader(file, defaults).load(toml::parse(text));
  } catch (const toml::parse_error& error) {
    refuse_line(file, error.source().begin.line,
                "not valid TOML: " + rules::printable(error.description()));
  }
}

Scenario load(const std::string& file, const launch::Options& defaults) {
  return parse(launch::read_file(file, kMaxFileSize), file, defaults);
}

std::string to_toml(const Scenario& scenario) {
  std::string text = fmt::format("version = {}\n", kVersion);
  if (!scenario.title.empty()) text += fmt::format("title = {}\n", toml_string(scenario.title));
  if (!scenario.description.empty())
    text += fmt::format("description = {}\n", toml_string(scenario.description));
  for (const launch::OptionSpec& spec : launch::option_specs()) {
    const launch::Words values = spec.get(scenario.options);
    if (values.empty() || spec.name == "role") continue;
    text += spec.repeats ? toml_list(spec.name, values)
                         : fmt::format("{} = {}\n", spec.name, toml_scalar(spec, values.front()));
  }
  if (!scenario.options.command.empty()) text += toml_list("command", scenario.options.command);
  for (const launch::Role& role : scenario.options.roles) text += toml_role(role);

  // An argument can hold what TOML cannot, such as bytes that are not UTF-8.
  if (to_arguments(parse(text, "the saved scenario").options) != to_arguments(scenario.options)) {
    throw launch::Refusal("these options cannot be saved: a scenario holds only UTF-8 text");
  }
  return text;
}

}  // namespace fabric::scenario
