// Starting other programs, with no shell in between.
#pragma once

#include <unistd.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "command/launch/words.h"

namespace fabric::launch {

using Environment = std::map<std::string, std::string>;

// The descriptors that become a child's standard streams.
struct Streams {
  static constexpr int kNull = -1;  // stands for /dev/null
  int in = 0;
  int out = 1;
  int err = 2;
};

struct Launch {
  Words words;
  Environment environment;  // on top of ours
  Streams streams;
  std::optional<pid_t> group;  // a process group to join; 0 for a new one
};

// Starts a child that is killed if this process dies. If the program cannot be executed, the child
// says why and exits with 126 or 127.
pid_t spawn(const Launch& launch);

// Becomes the program, or exits as spawn's child does.
[[noreturn]] void execute(const Launch& launch);

// Waits for a child. Returns its status as a shell has it: 128+n for a signal.
int wait_for(pid_t child);
int shell_status(int wait_status);

struct Captured {
  int status = 0;
  std::string output;  // standard output and standard error together
};

// Runs a tool to its end, with `input` as its standard input.
Captured capture(const Words& words, std::string_view input = {});

// The file that a shell would run for this name.
std::optional<std::string> find_program(const std::string& name, int access = X_OK);

// Words as a shell must be given them, quoted only where need be.
std::string shell_quote(std::string_view word);
std::string shell_join(const Words& words);

}  // namespace fabric::launch
