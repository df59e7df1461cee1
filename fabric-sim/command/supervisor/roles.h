// Starts the roles of a run, each once those before it are ready, and starts them again when their
// node comes back. CMD is the last of them.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "command/launch/node.h"
#include "command/supervisor/processes.h"
#include "command/supervisor/role_output.h"
#include "command/supervisor/supervisor.h"
#include "command/supervisor/trace_monitor.h"
#include "shared/board/run.h"

namespace fabric::supervisor {

class Roles {
 public:
  struct Parts {
    const Post& post;
    const board::Run& run;
    std::span<const launch::Node> nodes;
    Processes& processes;
    TraceMonitor& monitor;
    RoleOutput& output;
    Outcome& outcome;  // its `command` and `roles` are kept up to date
  };

  // `before_command` is called just before CMD starts.
  Roles(std::span<const launch::Role> roles, const Parts& parts,
        std::function<void()> before_command);

  // Starts what is due. Sets the outcome's ending if a role has ended before it was ready.
  void advance();
  // When to call that again, unless something happens first.
  Instant next_due() const;
  void start_no_more() { closed_ = true; }

  // A rule has killed these processes, which were all that the node had.
  void node_killed(int node, const std::set<pid_t>& processes);

  // Puts the exits that have been reaped into the trace and the outcome.
  void note_exits();

  bool command_runs() const { return parts_.processes.child(roles_.size() - 1).pid != 0; }

  // CMD has failed; or it has ended, and so have the roles that the run waits for.
  bool finished() const;

 private:
  enum class Stage { kDue, kStarting, kReady };
  struct State {
    Stage stage = Stage::kDue;
    int starts = 0;
    Instant due;                   // while kDue
    Instant hint = rules::kNever;  // when to say that we are still waiting for it
    bool exit_noted = false;
  };

  bool is_its_turn(std::size_t index) const;
  bool is_dying(int node);
  void start(std::size_t index);
  launch::Launch launch_of(const launch::Role& role);
  void check_readiness(std::size_t index);
  void say_what_is_awaited(std::size_t index);
  bool has_given_sign(std::size_t index) const;
  bool may_yet_give_sign(std::size_t index) const;

  const std::span<const launch::Role> roles_;
  const Parts parts_;
  const std::function<void()> before_command_;
  std::vector<State> states_;
  std::map<int, std::set<pid_t>> dying_;  // by node
  bool closed_ = false;
};

}  // namespace fabric::supervisor
