// What the user asked of one run. The command line and scenario files both fill this in.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "command/launch/adapter.h"
#include "command/launch/role.h"
#include "command/launch/words.h"

namespace fabric::launch {

inline constexpr int kCommandNode = 1;
inline constexpr int kServerNode = 2;
inline constexpr int kMostNodes = 250;
inline constexpr int kMostDevices = 4;

struct Options {
  std::string backend = "sim";
  std::string profile = "hardware";
  AdapterChoice adapter;
  int nodes = 2;
  int devices = 1;     // on each node
  std::string device;  // the adapter, on the hca back end
  std::string image;   // each node runs in a container of this image
  Words ia_aliases;    // further names in dat.conf for our provider

  Words faults;                       // rules, as text
  std::string pins;                   // a file of more rules
  std::optional<std::uint64_t> seed;  // random when absent
  double time_scale = 1;

  bool exact = false;
  std::string preempt;  // in place of those that the seed would choose
  // No flag sets these two: they are replay's.
  std::string followed_schedule;
  int debugged_node = 0;

  Words expect;  // events that must all be seen
  Words until;   // events, any of which ends the run with success
  std::optional<Duration> timeout;
  std::optional<Duration> linger;  // how long the others may take to end after CMD
  std::string verify;              // a shell command that judges the results

  bool check = false;  // look for misuse
  Words suppressions;  // files that name the findings to leave out

  std::string out;   // a directory that receives trace.jsonl and run.json
  std::string pcap;  // a file that receives the capture

  std::string server;       // one shell string, for node 2
  std::vector<Role> roles;  // of --role
  Words command;            // for node 1
};

// Gives the role the next node if it has none, and makes the run large enough to have its node.
// Throws std::invalid_argument.
void add_role(Options& options, Role role);

// All that a run starts, in order: --server, each --role, and last CMD.
std::vector<Role> roles_of(const Options& options);

// One row of the table that the command line, --help, scenario files and run.json all go by.
struct OptionSpec {
  std::string_view name;   // "seed"
  std::string_view value;  // "N"; empty for a switch, which is set to "true" or "false"
  std::string_view help;
  void (*set)(Options&, const std::string&);
  Words (*get)(const Options&);  // the values that would set it
  bool repeats = false;
};
std::span<const OptionSpec> option_specs();

// Sets the option that the flag --NAME stands for, or adds to it if it repeats.
// Throws std::invalid_argument if there is no such option or the value does not suit it.
void set_option(Options& options, std::string_view name, const std::string& value);

// The full names that a word of --expect or --until stands for: events, statuses, or the signal of
// a crash. Throws std::invalid_argument if there are none.
std::vector<std::string_view> event_names(std::string_view word);

// What follows `fabric-sim run` to ask for these options. Defaults are left out.
Words to_arguments(const Options& options);

// The whole `fabric-sim run` command, quoted for a shell.
std::string to_command_line(const Options& options);

}  // namespace fabric::launch
