// The supervisor's hold on the processes of its run: CMD, the server, and all that they start.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "command/launch/members.h"
#include "command/launch/process.h"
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
  explicit Processes(std::string directory);
  Processes(const Processes&) = delete;
  Processes& operator=(const Processes&) = delete;
  ~Processes() { stop_all(); }

  void start_command(const launch::Launch& launch) { command_.pid = launch::spawn(launch); }
  void start_server(const launch::Launch& launch) { server_.pid = launch::spawn(launch); }
  const Child& command() const { return command_; }
  const Child& server() const { return server_; }

  Roster& roster() { return roster_; }

  // Collects the children that have ended.
  void reap();

  // Both in the order of their IDs. CMD and the server, while they live; and all, by a search.
  std::vector<launch::Member> children() const;
  std::vector<launch::Member> members() const;

  // Needs no search.
  bool may_have_any() const;

  // Signals every process of the node, and those that they fork meanwhile. False if it has none.
  bool signal_node(int node, int signal);

  // SIGTERM, then SIGKILL for those that take too long. Returns those that it found alive. If
  // CMD or the server is among them, it gets no `exit`.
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
  Child command_{.node = launch::kCommandNode};
  Child server_{.node = launch::kServerNode};
  bool stopping_ = false;
};

}  // namespace fabric::supervisor
