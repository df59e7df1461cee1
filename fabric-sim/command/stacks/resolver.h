// Turns the text of a stack (shared/trace/stack.h) into functions and source lines, with libdw.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "command/stacks/frame.h"

namespace fabric::stacks {

// It reads local files only, and never asks a debuginfod server. Keep one for many stacks: it
// remembers the modules. Resolve a run's stacks before the run is over, since a container's files
// go with it, and a program may be rebuilt.
class Resolver {
 public:
  Resolver();
  ~Resolver();

  // An inlined call gets a frame of its own. A frame has only its module and offset if the file is
  // gone, or is no longer the one that ran. Words that are no frames are passed over. `root` is
  // where we see the process's `/`, as Backend::root() gives it.
  Frames resolve(std::string_view text, const std::string& root = "");

 private:
  class Module;
  std::map<std::string, std::unique_ptr<Module>, std::less<>> modules_;  // by path and build ID
};

}  // namespace fabric::stacks
