// Passes the output of roles on, with the role's name before each line, and watches it for the
// text that says a role is ready. A thread does that, so that a reader of ours who is slow holds up
// the roles and never the supervisor.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <thread>

#include "base/fd.h"
#include "command/launch/role.h"

namespace fabric::supervisor {

class RoleOutput {
 public:
  // For those of the roles whose output is labelled.
  RoleOutput(std::span<const launch::Role> roles, int destination);
  RoleOutput(const RoleOutput&) = delete;
  RoleOutput& operator=(const RoleOutput&) = delete;
  ~RoleOutput();

  // For each start of the role. Returns the descriptor that it is to write to.
  int begin(const std::string& role);

  // Passes on what the role has written so far.
  void catch_up(const std::string& role);

  // Since it last began.
  bool has_printed_sign(const std::string& role) const { return pipes_.at(role).printed_sign; }

  // Readable once a role has printed its sign, until clear(). Negative if none is labelled.
  int fd() const { return news_.get(); }
  void clear();

 private:
  struct Pipe {
    Fd source;
    Fd sink;
    std::string label;
    std::string sign;
    std::string line;  // so far
    std::atomic<bool> printed_sign = false;
  };

  void follow();
  void pass_on(Pipe& pipe, bool to_the_end);

  const int destination_;
  std::map<std::string, Pipe> pipes_;
  std::mutex reading_;
  Fd news_;
  Fd stop_;
  std::thread thread_;
};

}  // namespace fabric::supervisor
