// Follows a run's trace for what the supervisor acts on: listeners, awaited events and notes.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "command/supervisor/outcome.h"
#include "shared/trace/reader.h"

namespace fabric::supervisor {

class TraceMonitor {
 public:
  // Keeps the outcome's `expected`, `until` and `remarks` up to date.
  TraceMonitor(const std::string& trace_path, Outcome& outcome);

  // Readable when there is more. Negative if nothing in the trace is urgent.
  int fd() const { return trace_.fd(); }

  // With a limit on the records, false if there may be more.
  bool catch_up(std::size_t most = SIZE_MAX);

  bool heard_listener() const { return heard_listener_; }
  const std::set<pid_t>& server_listeners() const { return server_listeners_; }
  bool until_met() const;
  bool expectations_met() const;
  // The records from which check::collect() makes findings.
  const std::vector<trace::Entry>& misuse() const { return misuse_; }

 private:
  using Names = std::vector<std::string_view>;

  void observe(const trace::Entry& entry);
  void remark_leak(const trace::Entry& entry);
  void remark(const std::string& text);

  Outcome& outcome_;
  std::vector<Names> expected_names_;
  std::vector<Names> until_names_;
  trace::Follower trace_;
  std::vector<trace::Entry> misuse_;
  bool heard_listener_ = false;
  std::set<pid_t> server_listeners_;
  std::size_t leakers_ = 0;
};

}  // namespace fabric::supervisor
