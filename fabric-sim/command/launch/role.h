// A role: one program of a run, with its node and its sign of readiness.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "command/launch/process.h"

namespace fabric::launch {

// The names of the roles that CMD and --server stand for.
inline constexpr std::string_view kCommandRole = "command";
inline constexpr std::string_view kServerRole = "server";

inline constexpr std::size_t kMostRoles = 250;

// What a role must have done before the next one starts.
struct Readiness {
  enum class Sign { kListens, kPrints, kExits, kNone };
  Sign sign = Sign::kListens;
  int port = 0;      // that it listens on; 0 for any
  std::string text;  // that it prints

  bool operator==(const Readiness&) const = default;
};

struct Role {
  enum class Output {
    kLabelled,  // to standard error, with the role's name before each line
    kPlain,     // to standard error
    kTerminal,  // it has the user's own streams
  };

  std::string name;
  int node = 0;  // 0 until it is given one
  Words command;
  Environment environment;
  Readiness ready;
  std::optional<Duration> restart;  // how long after a `kill` or `crash` of its node
  bool wait = false;                // the run goes on until it ends, and fails if it does
  Output output = Output::kLabelled;
  bool has_default_node = false;

  bool operator==(const Role&) const = default;
};

Words shell_command(std::string script);

// "the command", "the server", "role east"
std::string role_in_words(std::string_view name);

// A role is given as settings: a name, a command, these, and "env.NAME" for each variable.
inline constexpr auto kRoleKeys =
    std::to_array<std::string_view>({"name", "node", "ready", "restart", "wait", "env", "command"});
inline constexpr std::string_view kVariablePrefix = "env.";

// Throws std::invalid_argument.
void set_role_key(Role& role, std::string_view key, const std::string& value);

// Keys and values, but for the name, the command and those at their defaults.
std::vector<std::pair<std::string, std::string>> role_settings(const Role& role);

// The value of --role: `NAME [KEY=VALUE]... -- COMMAND`. A value with blanks is in double quotes.
// Throws std::invalid_argument.
Role parse_role(const std::string& text);
std::string format_role(const Role& role);

}  // namespace fabric::launch
