// Carries out the rules that act on a whole node: kill, crash and pause.
#pragma once

#include <functional>
#include <map>

#include "command/supervisor/processes.h"
#include "shared/board/timed_rules.h"

namespace fabric::supervisor {

class NodeFaults {
 public:
  // `before_crash` is called once the board shows a crash, while the node's processes still live.
  NodeFaults(const board::Run& run, Processes& processes, std::function<void()> before_crash);

  // Does what is due. Returns when to call again, unless the board changes first.
  Instant perform(Instant now);

 private:
  bool strike(const board::Due& due, int node);

  const board::Run& run_;
  Processes& processes_;
  std::function<void()> before_crash_;
  board::TimedRules timed_;
  std::map<int, int> pauses_;  // by node: how many rules hold it
};

}  // namespace fabric::supervisor
