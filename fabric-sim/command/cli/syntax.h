// A subcommand's syntax as plain data, from which come parsing, --help, the manual page and shell
// completion. Only parser.cc includes CLI11.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "command/launch/options.h"

namespace fabric::cli {

// Takes one value from the command line. Throws if it does not suit.
using Setter = std::function<void(const std::string&)>;

struct Option {
  std::string name;   // "--seed" for a flag, "NODE" for a positional argument
  std::string value;  // "N", or "sim|rxe" for a choice; empty for a switch or a positional argument
  std::string help;
  Setter set;
  bool repeats = false;
  bool required = false;
};

struct Subcommand {
  std::string name;
  std::string summary;  // one line
  std::string details;  // paragraphs and examples, for the end of --help and the manual page
  std::vector<Option> options;  // their setters are called in this order
  std::vector<Subcommand> subcommands;

  // If set, the subcommand takes `-- CMD...`, and this gets those words (maybe none) last of all.
  std::function<void(const launch::Words&)> command;

  // Returns the exit status. An exception is printed, and gives status 125.
  std::function<int()> action;
};

// Setters for the usual kinds of value. The variable must outlive them: keep a subcommand's state
// in a shared_ptr that its action captures.
Setter store(std::string& text);
Setter store(launch::Words& list);  // appends
Setter store(bool& present);
Setter store(int& number, int least, int most);
Setter store(Duration& duration);

// Adds every option of `fabric-sim run`, and `-- CMD...`.
void add_run_options(Subcommand& subcommand, launch::Options& options);

// Adds --run, whose value is for launch::find_run().
void add_run_selector(Subcommand& subcommand, std::string& name);

}  // namespace fabric::cli
