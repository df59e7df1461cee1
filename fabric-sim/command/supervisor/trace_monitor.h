// Follows a run's trace for what the supervisor acts on: listeners, awaited events and notes.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "command/causes/joiner.h"
#include "command/supervisor/outcome.h"
#include "shared/trace/reader.h"

namespace fabric::supervisor {

class TraceMonitor {
 public:
  // Keeps the outcome's `expected`, `until` and `remarks` up to date.
  TraceMonitor(const std::string& trace_path, std::span<const launch::Role> roles,
               Outcome& outcome);

  // Readable when there is more. Negative if nothing in the trace is urgent.
  int fd() const { return trace_.fd(); }

  // With a limit on the records, false if there may be more.
  bool catch_up(std::size_t most = SIZE_MAX);

  // Whether the role has listened since its start of that number. Port 0 stands for any.
  bool has_listened(const std::string& role, int start, int port) const;

  // By node, the processes that have listened for a role other than CMD.
  const std::map<int, std::set<pid_t>>& listeners() const { return listeners_; }

  bool until_met() const;
  bool expectations_met() const;
  // The records from which check::collect() makes findings.
  const std::vector<trace::Entry>& misuse() const { return misuse_; }
  causes::Joiner& joiner() { return joiner_; }

 private:
  using Names = std::vector<std::string_view>;

  struct Life {
    int start = 0;        // 1 for a role's first
    std::set<int> ports;  // that it has listened on since
  };

  void observe(const trace::Entry& entry);
  void observe_listener(const trace::Entry& entry);
  void follow_only_if_urgent();
  void remark_leak(const trace::Entry& entry);
  void remark(const std::string& text);

  const std::span<const launch::Role> roles_;
  Outcome& outcome_;
  std::vector<Names> expected_names_;
  std::vector<Names> until_names_;
  trace::Follower trace_;
  std::vector<trace::Entry> misuse_;
  causes::Joiner joiner_;
  std::map<std::string, Life> lives_;  // by role
  std::string last_started_;
  std::map<int, std::set<pid_t>> listeners_;
  std::size_t leakers_ = 0;
};

}  // namespace fabric::supervisor
