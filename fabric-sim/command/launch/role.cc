#include "command/launch/role.h"

#include <fmt/core.h>

#include <algorithm>
#include <iomanip>
#include <sstream>
#include <stdexcept>

#include "command/launch/options.h"
#include "shared/rules/quantity.h"
#include "shared/rules/spelling.h"

namespace fabric::launch {
namespace {

using Sign = Readiness::Sign;

constexpr auto kSignNames = std::to_array<std::string_view>({"listens", "prints", "exits", "none"});
constexpr std::string_view kBlanks = " \t\n\v\f\r";
constexpr std::size_t kLongestSign = 1000;

std::string_view without_outer_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

// In lower case, so that no name is also that of an event.
std::string role_name_of(const std::string& name) {
  constexpr std::size_t kLongest = 32;
  if (name.empty() || name.size() > kLongest || name[0] < 'a' ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != std::string::npos) {
    throw std::invalid_argument(
        fmt::format("{} is no name for a role: that is a small letter, then up to {} more, or "
                    "digits, - and _",
                    rules::quoted_word(name), kLongest - 1));
  }
  if (name == kCommandRole || name == "process" || name == "device") {
    throw std::invalid_argument(fmt::format("the name '{}' has a meaning of its own", name));
  }
  return name;
}

Readiness readiness_of(std::string_view text) {
  text = without_outer_blanks(text);
  const std::string_view word = text.substr(0, text.find_first_of(kBlanks));
  const std::string_view rest = without_outer_blanks(text.substr(word.size()));
  const auto* const name = std::ranges::find(kSignNames, word);
  if (name == kSignNames.end()) {
    throw std::invalid_argument(rules::unknown_word("sign of readiness", word, kSignNames));
  }
  Readiness ready{static_cast<Sign>(name - kSignNames.begin())};
  if (ready.sign == Sign::kPrints) {
    if (rest.empty() || rest.size() > kLongestSign || rest.find('\n') != std::string_view::npos) {
      throw std::invalid_argument(fmt::format(
          R"(give part of one line, of up to {} bytes, as in ready="prints is up")", kLongestSign));
    }
    ready.text = rest;
  } else if (!rest.empty()) {
    if (ready.sign != Sign::kListens) {
      throw std::invalid_argument(fmt::format("nothing may follow '{}'", word));
    }
    ready.port = static_cast<int>(rules::parse_number(rest, 1, 65535));
  }
  return ready;
}

std::string format_readiness(const Readiness& ready) {
  const std::string name(kSignNames.at(static_cast<std::size_t>(ready.sign)));
  const std::string rest = ready.port != 0 ? std::to_string(ready.port) : ready.text;
  return rest.empty() ? name : name + ' ' + rest;
}

void set_role_variable(Role& role, const std::string& name, const std::string& value) {
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || rules::is_numeric(name) || !std::ranges::all_of(name, fits)) {
    throw std::invalid_argument(rules::quoted_word(name) + " is no name for a variable");
  }
  for (const char* own : {"FABRIC_RUN", "FABRIC_NODE", "FABRIC_ADDR", "FABRIC_ROLE"}) {
    if (name.starts_with(own)) throw std::invalid_argument(name + " is set by fabric-sim");
  }
  role.environment[name] = value;
}

// What follows the = of a setting.
std::string read_setting(std::istream& in) {
  std::string value;
  if (in.peek() == EOF || std::isspace(in.peek()) != 0) return value;
  if (!(in >> std::quoted(value))) throw std::invalid_argument("a double quote is not closed");
  return value;
}

}  // namespace

Words shell_command(std::string script) { return {"/bin/sh", "-c", std::move(script)}; }

std::string role_in_words(std::string_view name) {
  return fmt::format("{} {}", name == kCommandRole || name == kServerRole ? "the" : "role", name);
}

void set_role_key(Role& role, std::string_view key, const std::string& value) {
  if (key == "name") {
    role.name = role_name_of(value);
  } else if (key == "node") {
    role.node = static_cast<int>(rules::parse_number(value, 1, kMostNodes));
  } else if (key == "ready") {
    role.ready = readiness_of(value);
  } else if (key == "restart") {
    role.restart = rules::parse_duration(value);
  } else if (key == "wait") {
    if (value != "true" && value != "false") throw std::invalid_argument("wait is true or false");
    role.wait = value == "true";
  } else if (key == "command") {
    // A blank at the end may be one that a backslash protects.
    const std::size_t start = value.find_first_not_of(kBlanks);
    if (start == std::string::npos) throw std::invalid_argument("the command is empty");
    role.command = shell_command(value.substr(start));
  } else if (key.starts_with(kVariablePrefix)) {
    set_role_variable(role, std::string(key.substr(kVariablePrefix.size())), value);
  } else if (key == "env") {
    throw std::invalid_argument("name each variable, as in env.UCX_TLS=\"rc\"");
  } else {
    throw std::invalid_argument(rules::unknown_word("key", key, kRoleKeys));
  }
}

std::vector<std::pair<std::string, std::string>> role_settings(const Role& role) {
  std::vector<std::pair<std::string, std::string>> settings;
  if (role.node != 0) settings.emplace_back("node", std::to_string(role.node));
  if (role.ready != Readiness{}) settings.emplace_back("ready", format_readiness(role.ready));
  if (role.restart) settings.emplace_back("restart", rules::format_duration(*role.restart));
  if (role.wait) settings.emplace_back("wait", "true");
  for (const auto& [name, value] : role.environment) {
    settings.emplace_back(std::string(kVariablePrefix) + name, value);
  }
  return settings;
}

Role parse_role(const std::string& text) {
  const std::string form = "a role is 'NAME [KEY=VALUE]... -- COMMAND'";
  Role role;
  std::istringstream in(text);
  std::string name;
  in >> name;
  set_role_key(role, "name", name);
  for (;;) {
    std::string key;
    in >> std::ws;
    while (in.peek() != EOF && in.peek() != '=' && std::isspace(in.peek()) == 0) {
      key += static_cast<char>(in.get());
    }
    if (key == "--") break;
    if (in.get() != '=' || key == "name" || key == "command") throw std::invalid_argument(form);
    set_role_key(role, key, read_setting(in));
  }
  set_role_key(role, "command", {std::istreambuf_iterator<char>(in), {}});
  return role;
}

std::string format_role(const Role& role) {
  std::ostringstream out;
  out << role.name;
  for (const auto& [key, value] : role_settings(role)) {
    out << ' ' << key << '=';
    if (value.starts_with('"') || value.find_first_of(kBlanks) != std::string::npos) {
      out << std::quoted(value);
    } else {
      out << value;
    }
  }
  out << " -- " << role.command.back();
  return out.str();
}

}  // namespace fabric::launch
