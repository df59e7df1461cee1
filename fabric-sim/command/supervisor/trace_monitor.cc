#include "command/supervisor/trace_monitor.h"

#include <fmt/core.h>

#include <algorithm>

namespace fabric::supervisor {
namespace {

bool was_seen(const EventResult& event) { return event.seen != 0; }

}  // namespace

TraceMonitor::TraceMonitor(const std::string& trace_path, Outcome& outcome)
    : outcome_(outcome), trace_(trace_path) {
  const launch::Options& options = outcome.options;
  for (const std::string& word : options.expect) {
    outcome.expected.push_back({word});
    expected_names_.push_back(launch::event_names(word));
  }
  for (const std::string& word : options.until) {
    outcome.until.push_back({word});
    until_names_.push_back(launch::event_names(word));
  }
  if (options.server.empty() && options.until.empty()) trace_.stop_following();
}

bool TraceMonitor::catch_up(std::size_t most) {
  for (; most != 0; --most) {
    try {
      const std::optional<trace::Entry> entry = trace_.next();
      if (!entry) return true;
      observe(*entry);
    } catch (const trace::FormatError&) {
      remark("the trace has a damaged line, so an event may have been missed");
    }
  }
  return false;
}

bool TraceMonitor::until_met() const { return std::ranges::any_of(outcome_.until, was_seen); }

bool TraceMonitor::expectations_met() const {
  return std::ranges::all_of(outcome_.expected, was_seen);
}

void TraceMonitor::observe(const trace::Entry& entry) {
  if (entry.kind == trace::Kind::kListen) {
    heard_listener_ = true;
    if (entry.node == launch::kServerNode && !outcome_.options.server.empty()) {
      server_listeners_.insert(static_cast<pid_t>(entry.pid));
    }
    // The rest can wait, so a busy program need not share its processor with us.
    if (until_names_.empty()) trace_.stop_following();
  }
  if (entry.kind == trace::Kind::kNote) remark(entry.detail);
  if (entry.kind == trace::Kind::kLeak) remark_leak(entry);
  if (entry.kind == trace::Kind::kPlace || entry.kind == trace::Kind::kFinding) {
    misuse_.push_back(entry);
  }
  if (entry.kind == trace::Kind::kWait) {
    remark(fmt::format("node {}, process {}: waits in {} on {} ({:#x})", entry.node, entry.pid,
                       entry.name, entry.detail, entry.object));
  }
  if (entry.kind == trace::Kind::kTruncated) {
    remark("the trace reached its size limit, and left out later records: " + entry.name);
  }
  for (std::size_t i = 0; i < expected_names_.size(); ++i) {
    if (trace::reports(entry, expected_names_[i])) ++outcome_.expected[i].seen;
  }
  for (std::size_t i = 0; i < until_names_.size(); ++i) {
    if (trace::reports(entry, until_names_[i])) ++outcome_.until[i].seen;
  }
}

// One line for each process. A suite may start hundreds, which must not crowd out other remarks.
void TraceMonitor::remark_leak(const trace::Entry& entry) {
  constexpr std::size_t kMostLeakers = 4;
  const std::string start = fmt::format("node {}, process {}: never freed ", entry.node, entry.pid);
  const std::string objects = fmt::format("{} {}", entry.value, entry.name);
  for (std::string& earlier : outcome_.remarks) {
    if (!earlier.starts_with(start)) continue;
    earlier += ", " + objects;
    return;
  }
  remark(++leakers_ <= kMostLeakers ? start + objects
                                    : "more processes left objects behind; the trace has them all");
}

// Every process of a run may make the same note.
void TraceMonitor::remark(const std::string& text) {
  constexpr std::size_t kMost = 20;
  std::vector<std::string>& remarks = outcome_.remarks;
  if (remarks.size() < kMost && std::ranges::find(remarks, text) == remarks.end()) {
    remarks.push_back(text);
  }
}

}  // namespace fabric::supervisor
