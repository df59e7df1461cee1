#include "command/cli/help.h"

#include <fmt/core.h>

#include <algorithm>

#include "command/launch/words.h"

namespace fabric::cli {
namespace {

bool is_positional(const Option& option) { return !option.name.starts_with('-'); }

std::string label(const Option& option) {
  return option.value.empty() ? option.name : option.name + ' ' + option.value;
}

std::string explanation(const Option& option) {
  return option.repeats && !is_positional(option) ? option.help + " (repeatable)" : option.help;
}

std::string synopsis(const std::string& name, const Subcommand& subcommand) {
  std::string text = name;
  if (!std::ranges::all_of(subcommand.options, is_positional)) text += " [OPTIONS]";
  for (const Option& option : subcommand.options) {
    if (!is_positional(option)) continue;
    const std::string word = option.name + (option.repeats ? "..." : "");
    text += option.required ? ' ' + word : " [" + word + ']';
  }
  if (!subcommand.subcommands.empty()) text += " SUBCOMMAND";
  if (subcommand.command) text += " -- CMD...";
  return text;
}

// A term, and beside it a text that is wrapped to the width of a terminal.
std::string help_row(const std::string& term, const std::string& text, std::size_t column) {
  constexpr std::size_t kWidth = 80;
  std::string rows;
  std::string line = "  " + term + ' ';
  bool fresh = line.size() < column;
  for (const std::string& word : launch::split(text, ' ')) {
    if (!fresh && (line.size() + word.size() >= kWidth || line.ends_with(' '))) {
      rows += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
      line.clear();
    }
    line.resize(std::max(line.size() + 1, column), ' ');
    line += word;
    fresh = false;
  }
  return rows + line + '\n';
}

std::string roff(std::string text) {
  text = launch::replace_all(std::move(text), "\\", "\\e");
  text = launch::replace_all(std::move(text), "-", "\\-");
  text = launch::replace_all(std::move(text), "'", "\\(aq");
  return "\\&" + launch::replace_all(std::move(text), "`", "\\(ga");
}

// Indented lines are examples and tables, and keep their shape.
std::string roff_paragraphs(const std::string& text) {
  std::string page = ".PP\n";
  for (const std::string& line : launch::split(text, '\n')) {
    if (line.empty()) {
      page += ".PP\n";
    } else {
      page += line.starts_with(' ') ? ".EX\n" + roff(line) + "\n.EE\n" : roff(line) + '\n';
    }
  }
  return page;
}

std::string manual_section(const std::string& name, const Subcommand& subcommand) {
  std::string page =
      fmt::format(".SS {}\n{}.\n", roff(synopsis(name, subcommand)), roff(subcommand.summary));
  for (const Option& option : subcommand.options) {
    page += fmt::format(".TP\n.B {}\n{}\n", roff(label(option)), roff(explanation(option)));
  }
  if (!subcommand.details.empty()) page += roff_paragraphs(subcommand.details);
  for (const Subcommand& inner : subcommand.subcommands) {
    page += manual_section(name + ' ' + inner.name, inner);
  }
  return page;
}

// Arms of a `case` on "SUBCOMMAND:PREVIOUS WORD", the most specific first.
std::string completion_arms(const std::string& path, const Subcommand& subcommand) {
  std::string arms;
  launch::Words words{"--help"};
  for (const Subcommand& inner : subcommand.subcommands) {
    arms += completion_arms(path + ' ' + inner.name, inner);
    words.push_back(inner.name);
  }
  for (const Option& option : subcommand.options) {
    if (is_positional(option)) continue;
    words.push_back(option.name);
    if (option.value.empty()) continue;
    const bool choice = option.value.find('|') != std::string::npos;
    arms += fmt::format("    '{} '*':{}') words='{}' ;;\n", path, option.name,
                        choice ? launch::replace_all(option.value, "|", " ") : "");
  }
  return arms + fmt::format("    '{} '*) words='{}' ;;\n", path, launch::join(words, " "));
}

}  // namespace

std::string help_text(const std::string& name, const Subcommand& subcommand) {
  std::string text =
      fmt::format("Usage: {}\n\n{}.\n", synopsis(name, subcommand), subcommand.summary);
  if (!subcommand.subcommands.empty()) text += "\nSubcommands:\n";
  for (const Subcommand& inner : subcommand.subcommands) {
    text += help_row(inner.name, inner.summary, 16);
  }
  if (!subcommand.options.empty()) text += "\nOptions:\n";
  for (const Option& option : subcommand.options) {
    text += help_row(label(option), explanation(option), 22);
  }
  if (!subcommand.details.empty()) text += '\n' + subcommand.details;
  return text.ends_with('\n') ? text : text + '\n';
}

std::string manual_page(const Subcommand& program) {
  std::string page = fmt::format(
      ".TH FABRIC\\-SIM 1 \"\" \"fabric\\-sim {}\"\n.SH NAME\nfabric\\-sim \\- {}\n"
      ".SH SYNOPSIS\n{}\n.SH DESCRIPTION\n{}.SH SUBCOMMANDS\n",
      FABRIC_VERSION, program.summary, roff(synopsis(program.name, program)),
      roff_paragraphs(program.details));
  for (const Subcommand& inner : program.subcommands) {
    page += manual_section(program.name + ' ' + inner.name, inner);
  }
  return page + ".SH SEE ALSO\n.BR daplrxe (7)\n";
}

std::string bash_completion(const Subcommand& program) {
  return fmt::format(R"(_fabric_sim() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} before="${{COMP_WORDS[*]:0:COMP_CWORD}} " words=
  case "fabric-sim ${{before#* }}:${{COMP_WORDS[COMP_CWORD - 1]}}" in
    *' -- :--') mapfile -t COMPREPLY < <(compgen -c -- "$current"); return ;;
    *' -- '*) ;;
{}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _fabric_sim fabric-sim
)",
                     completion_arms(program.name, program));
}

}  // namespace fabric::cli
