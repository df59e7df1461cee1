// What keeps a back end from working on this machine. A run is refused in the words of `doctor`.
#pragma once

#include <string>
#include <vector>

namespace fabric::backends {

struct Obstacle {
  std::string cause;
  std::string remedy;  // a command, wherever there is one
};
using Obstacles = std::vector<Obstacle>;

// Adds an obstacle unless the program is on the PATH or in an sbin directory.
void need_program(Obstacles& obstacles, const std::string& program, const std::string& package);

// The file of such a program; its bare name if there is none.
std::string system_program(const std::string& program);

// Indented lines: each cause, and under it the remedy.
std::string describe(const Obstacles& obstacles);

// Throws launch::Refusal if there are any. `what` is the subject: "the vm back end".
void refuse_if_any(const Obstacles& obstacles, const std::string& what);

}  // namespace fabric::backends
