// The supervisor's hold on the processes of its run: one for each role, and all that they start.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "command/launch/members.h"
#include "command/launch/process.h"
#include "command/launch/role.h"
#include "command/supervisor/outcome.h"
#include "command/supervisor/roster.h"

namespace fabric::supervisor {

struct Child {
  int node = 0;
  pid_t pid = 0;  // while it lives
  bool struck = false;
  std::optional<Exit> exit;
};

// The calling process must be a subreaper, and reaps every child through this.
class Processes {
 public:
  // Children that exist already are the back end's, and are left to it.
  explicit Processes(std::string directory, std::span<const launch::Role> roles = {});
  Processes(const Processes&) = delete;
  Processes& operator=(const Processes&) = delete;
  ~Processes() { stop_all(); }

  // By the role's index. An earlier child of the role must have been reaped.
  void start(std::size_t role, const launch::Launch& launch);
  const Child& child(std::size_t role) const { return children_.at(role); }

  Roster& roster() { return roster_; }

  // Collects the children that have ended.
  void reap();

  // Both in the order of their IDs. The roles' own, while they live; and all, by a search.
  std::vector<launch::Member> children() const;
  std::vector<launch::Member> members() const;

  // Needs no search.
  bool may_have_any() const;

  // Signals every process of the node, and those that they fork meanwhile. Returns them.
  std::set<pid_t> signal_node(int node, int signal);

  // SIGTERM, then SIGKILL for those that take too long. Returns those that it found alive. A
  // role's child that is among them gets no `exit`.
  std::vector<launch::Member> stop_all() noexcept;

  // Once stop_all() has been called: whether the process had ended before that, unreaped.
  bool had_ended(pid_t pid) const { return zombies_.contains(pid); }

 private:
  std::vector<launch::Member> roots() const;
  void note_end(const siginfo_t& end);
  bool await_none(Duration timeout);

  std::string directory_;
  Roster roster_;
  std::vector<launch::Member> spared_;
  std::set<pid_t> zombies_;
  std::vector<Child> children_;
  bool stopping_ = false;
};

}  // namespace fabric::supervisor
