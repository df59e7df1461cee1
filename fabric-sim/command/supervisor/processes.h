// The supervisor's hold on the processes of its run: CMD, the server, and all that they start.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "command/launch/members.h"
#include "command/launch/process.h"
#include "command/supervisor/outcome.h"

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

  // Collects the children that have ended.
  void reap();

  // Both in the order of their IDs. CMD and the server, while they live; and all, by a search.
  std::vector<launch::Member> children() const;
  std::vector<launch::Member> members() const;

  // Needs no search.
  bool may_have_any() const;

  // Signals every process of the node, and those that they fork meanwhile. False if it has none.
  bool signal_node(int node, int signal);

  // SIGTERM, then SIGKILL for those that take too long. Their endings are not recorded.
  void stop_all() noexcept;

 private:
  std::vector<launch::Member> roots() const;
  bool await_none(Duration timeout);

  std::string directory_;
  std::vector<launch::Member> spared_;
  Child command_{.node = 1};
  Child server_{.node = 2};
  bool stopping_ = false;
};

}  // namespace fabric::supervisor
