#include "command/supervisor/node_faults.h"

#include <csignal>

namespace fabric::supervisor {

NodeFaults::NodeFaults(const board::Run& run, Processes& processes, Roles& roles,
                       std::function<void()> before_crash)
    : run_(run),
      processes_(processes),
      roles_(roles),
      before_crash_(std::move(before_crash)),
      timed_(run, rules::actions_of(rules::Performer::kSupervisor)) {}

Instant NodeFaults::perform(Instant now) {
  for (const board::Due& due : timed_.take(now)) {
    if (due.timed && clock_stopped_) continue;
    for (std::uint32_t node = 1; node <= run_.settings().nodes; ++node) {
      if (!due.firing.rule->where.node.has(node)) continue;
      if (!strike(due, static_cast<int>(node))) continue;
      struck_.insert(due.firing.id);
      if (due.timed) run_.fire(due.firing.id, {.node = node});
    }
    if (due.timed) continue;
    run_.board().rules().find(due.firing.id)->carried_out = true;
    run_.board().changed();
  }
  return std::min(timed_.next(), tcp_.perform(now));
}

bool NodeFaults::struck_nobody(board::RuleId id) const {
  const board::RuleSlot* const slot = run_.board().rules().find(id);
  return slot != nullptr && !struck_.contains(id) &&
         rules::actions_of(rules::Performer::kSupervisor).has(slot->rule.action);
}

// True if a process was hit: a rule that finds its node empty has not fired.
bool NodeFaults::strike(const board::Due& due, int node) {
  const rules::Action action = due.firing.rule->action;
  if (due.edge == board::Due::Edge::kEnds) {
    if (action == rules::Action::kPause && --pauses_[node] == 0) {
      processes_.signal_node(node, SIGCONT);
    }
    return false;
  }
  if (action == rules::Action::kPause) {
    ++pauses_[node];
    return !processes_.signal_node(node, SIGSTOP).empty();
  }
  if (action == rules::Action::kCrash) {
    // Before the processes die, so that a peer which sees one hang up knows to keep silent.
    ++run_.board().node(node).crashes;
    run_.board().changed();
    before_crash_();
    tcp_.before_crash(node);
  }
  const std::set<pid_t> killed = processes_.signal_node(node, SIGKILL);
  if (action == rules::Action::kCrash) tcp_.after_crash(node, killed);
  if (!killed.empty()) roles_.node_killed(node, killed);
  return !killed.empty();
}

}  // namespace fabric::supervisor
