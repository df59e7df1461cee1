// Carries out the rules that act on a whole node: kill, crash and pause, and the cutting of its
// TCP.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "command/supervisor/processes.h"
#include "command/supervisor/roles.h"
#include "command/supervisor/tcp_faults.h"
#include "shared/board/timed_rules.h"

namespace fabric::supervisor {

class NodeFaults {
 public:
  // `before_crash` is called once the board shows a crash, while the node's processes still live.
  NodeFaults(const board::Run& run, Processes& processes, Roles& roles,
             std::function<void()> before_crash);

  // Does what is due. Returns when to call again, unless the board changes first.
  Instant perform(Instant now);

  // For when CMD has ended. A rule that a completion sets off is still carried out.
  void stop_clock() { clock_stopped_ = true; }

  // Whether it is one of our rules, and has met no process. The board counts a rule that a
  // completion sets off at once, and the node may be empty by the time that we hear of it.
  bool struck_nobody(board::RuleId id) const;

 private:
  bool strike(const board::Due& due, int node);

  const board::Run& run_;
  Processes& processes_;
  Roles& roles_;
  std::function<void()> before_crash_;
  board::TimedRules timed_;
  TcpFaults tcp_{run_, processes_};
  bool clock_stopped_ = false;
  std::set<board::RuleId> struck_;
  std::map<int, int> pauses_;  // by node: how many rules hold it
};

}  // namespace fabric::supervisor
