#include "command/supervisor/trace_monitor.h"

#include <fmt/core.h>

#include <algorithm>

namespace fabric::supervisor {
namespace {

bool was_seen(const EventResult& event) { return event.seen != 0; }

}  // namespace

TraceMonitor::TraceMonitor(const std::string& trace_path, std::span<const launch::Role> roles,
                           Outcome& outcome)
    : roles_(roles), outcome_(outcome), trace_(trace_path) {
  const launch::Options& options = outcome.options;
  for (const std::string& word : options.expect) {
    outcome.expected.push_back({word});
    expected_names_.push_back(launch::event_names(word));
  }
  for (const std::string& word : options.until) {
    outcome.until.push_back({word});
    until_names_.push_back(launch::event_names(word));
  }
  follow_only_if_urgent();
}

// The rest can wait, so a busy program need not share its processor with us.
void TraceMonitor::follow_only_if_urgent() {
  const bool awaits_listener = std::ranges::any_of(roles_, [&](const launch::Role& role) {
    return role.ready.sign == launch::Readiness::Sign::kListens &&
           (role.restart || !has_listened(role.name, 1, role.ready.port));
  });
  if (!awaits_listener && until_names_.empty() && !explains_preemptions(outcome_.options))
    trace_.stop_following();
}

bool TraceMonitor::has_listened(const std::string& role, int start, int port) const {
  const auto life = lives_.find(role);
  if (life == lives_.end() || life->second.start != start) return false;
  return port == 0 ? !life->second.ports.empty() : life->second.ports.contains(port);
}

// A process that has lost its role's name is taken for one of the role that started last.
void TraceMonitor::observe_listener(const trace::Entry& entry) {
  const std::string& role = lives_.contains(entry.detail) ? entry.detail : last_started_;
  lives_[role].ports.insert(static_cast<int>(entry.value));
  const int node = static_cast<int>(entry.node);
  const auto others = roles_.first(roles_.size() - 1);
  if (entry.detail != launch::kCommandRole &&
      std::ranges::count(others, node, &launch::Role::node) != 0) {
    listeners_[node].insert(static_cast<pid_t>(entry.pid));
  }
  follow_only_if_urgent();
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
  joiner_.observe(entry);
  if (entry.kind == trace::Kind::kStart) {
    last_started_ = entry.name;
    lives_[entry.name] = {lives_[entry.name].start + 1};
  }
  if (entry.kind == trace::Kind::kListen) observe_listener(entry);
  if (entry.kind == trace::Kind::kPreemption) {
    outcome_.schedule.preemptions.push_back(
        preemption_from(entry, explains_preemptions(outcome_.options)));
  }
  if (entry.kind == trace::Kind::kNote) remark(entry.detail);
  if (entry.kind == trace::Kind::kLeak) remark_leak(entry);
  if (entry.kind == trace::Kind::kPlace || entry.kind == trace::Kind::kFinding) {
    misuse_.push_back(entry);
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
