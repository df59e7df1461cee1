#include "command/cli/parser.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <algorithm>
#include <cstdio>

#include "command/cli/help.h"
#include "command/launch/status.h"
#include "shared/rules/spelling.h"

namespace fabric::cli {
namespace {

bool is_flag(const std::string& word) { return word.size() > 1 && word.starts_with('-'); }

void declare(CLI::App& app, const Subcommand& subcommand) {
  app.allow_extras();  // so that we can name the nearest valid word
  app.require_subcommand(0, 1);
  for (const Option& option : subcommand.options) {
    const bool is_switch = is_flag(option.name) && option.value.empty();
    CLI::Option* declared = is_switch ? app.add_flag(option.name) : app.add_option(option.name);
    declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (is_switch) declared->disable_flag_override();
    if (!is_flag(option.name) && option.repeats) declared->expected(-1)->allow_extra_args();
  }
  for (const Subcommand& inner : subcommand.subcommands) {
    declare(*app.add_subcommand(inner.name), inner);
  }
}

// One step of the path from the program to the subcommand that was named.
struct Level {
  const Subcommand* syntax;
  const CLI::App* parsed;
  std::string name;  // "fabric-sim fault add"
};

std::vector<Level> chosen_levels(const Subcommand& program, const CLI::App& app) {
  std::vector<Level> levels{{&program, &app, program.name}};
  while (!levels.back().parsed->get_subcommands().empty()) {
    const Level outer = levels.back();
    const CLI::App* parsed = outer.parsed->get_subcommands().front();
    const auto syntax =
        std::ranges::find(outer.syntax->subcommands, parsed->get_name(), &Subcommand::name);
    levels.push_back({&*syntax, parsed, outer.name + ' ' + syntax->name});
  }
  return levels;
}

[[noreturn]] void refuse(const Level& level, const std::string& message) {
  throw launch::Refusal(message + "\nSee `" + level.name + " --help`.");
}

void refuse_extras(const Level& level) {
  const launch::Words extras = level.parsed->remaining();
  if (extras.empty()) return;
  const std::string& word = extras.front();
  std::vector<std::string_view> valid;
  if (is_flag(word)) {
    valid = {"--help"};
    for (const Option& option : level.syntax->options) {
      if (is_flag(option.name)) valid.emplace_back(option.name);
    }
    refuse(level, rules::unknown_word("flag", word.substr(0, word.find('=')), valid));
  }
  for (const Subcommand& inner : level.syntax->subcommands) valid.emplace_back(inner.name);
  if (!valid.empty()) refuse(level, rules::unknown_word("subcommand", word, valid));
  refuse(level, "unexpected word '" + rules::printable(word) + "'" +
                    (level.syntax->command
                         ? ": put -- before the command, and quote a value that has spaces"
                         : ""));
}

void call_setters(const Level& level) {
  for (const Option& option : level.syntax->options) {
    const launch::Words& values = level.parsed->get_option(option.name)->results();
    if (values.empty() && option.required) refuse(level, option.name + " is required");
    if (values.size() > 1 && !option.repeats) refuse(level, option.name + " may be given once");
    for (const std::string& value : values) {
      try {
        option.set(value);
      } catch (const std::exception& refusal) {
        throw launch::Refusal(option.name + ": " + refusal.what());
      }
    }
  }
}

std::function<int()> answer(std::string text) {
  return [text = std::move(text)] {
    return std::fputs(text.c_str(), stdout) < 0 ? launch::kOwnError : 0;
  };
}

}  // namespace

std::function<int()> parse(const Subcommand& program, launch::Words arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  const launch::Words command(dashes == arguments.end() ? dashes : dashes + 1, arguments.end());
  arguments.erase(dashes, arguments.end());
  std::ranges::reverse(arguments);  // as CLI11 takes them

  CLI::App app;
  declare(app, program);
  try {
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    const Level level = chosen_levels(program, app).back();
    return answer(help_text(level.name, *level.syntax));
  } catch (const CLI::ParseError& error) {
    refuse(chosen_levels(program, app).back(), error.what());
  }

  const std::vector<Level> levels = chosen_levels(program, app);
  std::ranges::for_each(levels, refuse_extras);
  std::ranges::for_each(levels, call_setters);
  const Level& last = levels.back();
  if (last.syntax->command) {
    last.syntax->command(command);
  } else if (!command.empty()) {
    refuse(last, "`" + last.name + "` takes no command after --");
  }
  if (!last.syntax->action) {
    throw launch::Refusal("name a subcommand\n\n" + help_text(last.name, *last.syntax));
  }
  return last.syntax->action;
}

}  // namespace fabric::cli
