// Follows the timed rules for this process, and gives each device event its aftermath.
//
// Each process of the node follows the board by itself: the agent on time, and a hook before it
// answers for the device. A rule that is due waits until the process has something for it to act
// on, such as a context or a connected QP. What lasts, as a lost device does, ends with its rule.
#include "interposer/verbs/device_faults.h"

#include <list>
#include <set>
#include <utility>
#include <vector>

#include "interposer/agent.h"
#include "interposer/calls.h"
#include "interposer/cm/forgery.h"
#include "interposer/verbs/async_events.h"
#include "interposer/verbs/backlog.h"
#include "interposer/verbs/gids.h"
#include "interposer/verbs/queue_pairs.h"
#include "shared/board/timed_rules.h"

namespace fabric::interposer {
namespace {

using rules::Action;

struct DeviceRules {
  board::TimedRules timed{
      run(), {Action::kPortDown, Action::kEvent, Action::kRemoveDevice, Action::kCmEvent}};
  std::list<board::Due> waiting;  // for something to happen to
  std::set<board::RuleId> port_down, fatal, removed;
  bool followed = false;
};

// The child of a fork finds it clear: nothing there would end a rule that its parent began.
class ProcessFlag {
 public:
  void set(bool raised) { raised_in_ = raised ? fork_epoch.load() : 0; }
  bool get() const { return raised_in_ == fork_epoch; }

 private:
  std::atomic<std::uint32_t> raised_in_{0};
};

constinit ProcessFlag is_lost;
constinit ProcessFlag is_removed;
constinit std::atomic<std::uint32_t> generation_met{~0U};

bool any_context() {
  bool open = false;
  contexts.for_each([&](const ContextRecord&) { open = true; });
  return open;
}

void raise_on_contexts(const Lock& lock, ibv_event_type type) {
  const int port = type == IBV_EVENT_DEVICE_FATAL ? 0 : 1;
  contexts.for_each([&](ContextRecord& context) {
    raise_event(lock, context, {.element = {.port_num = port}, .event_type = type});
  });
}

void kill_device(const Lock& lock) {
  is_lost.set(true);
  raise_on_contexts(lock, IBV_EVENT_DEVICE_FATAL);
  qps.for_each([&](QpRecord& qp) { fail_qp(lock, qp); });
}

// The connected QPs that an event is for, or whose CQ or SRQ it is for.
std::vector<QpRecord*> targets_of(const rules::Rule& rule) {
  const Subject subject = subject_of(static_cast<ibv_event_type>(rule.code));
  std::vector<QpRecord*> targets;
  qps.for_each([&](QpRecord& qp) {
    const bool has_subject = subject == Subject::kQp ||
                             (subject == Subject::kCq && cqs.find(qp.send_cq) != nullptr) ||
                             (subject == Subject::kSrq && srqs.find(qp.srq) != nullptr);
    if (has_subject && qp.state == IBV_QPS_RTS && selects_link(rule.where, qp.link())) {
      targets.push_back(&qp);
    }
  });
  return targets;
}

void raise_on_srq(const Lock& lock, SrqRecord& srq, ibv_event_type type) {
  raise_event(lock, *srq.context, {.element = {.srq = srq.raw}, .event_type = type});
  if (type != IBV_EVENT_SRQ_ERR) return;
  qps.for_each([&](QpRecord& qp) {
    if (qp.srq == srq.raw) break_qp(lock, qp, IBV_EVENT_QP_FATAL);
  });
}

void raise_on_qp(const Lock& lock, QpRecord& qp, ibv_event_type type) {
  if (type == IBV_EVENT_QP_FATAL || type == IBV_EVENT_QP_REQ_ERR ||
      type == IBV_EVENT_QP_ACCESS_ERR) {
    break_qp(lock, qp, type);
  } else {
    raise_event(lock, *qp.context, {.element = {.qp = qp.raw}, .event_type = type});
  }
}

void perform_event(const Lock& lock, DeviceRules& rules, const board::Firing& firing) {
  const auto type = static_cast<ibv_event_type>(firing.rule->code);
  const Subject subject = subject_of(type);
  if (type == IBV_EVENT_DEVICE_FATAL) {
    rules.fatal.insert(firing.id);
    return kill_device(lock);
  }
  if (type == IBV_EVENT_GID_CHANGE) move_gids();
  if (subject == Subject::kPort) return raise_on_contexts(lock, type);

  std::set<const ibv_srq*> done;
  for (QpRecord* qp : targets_of(*firing.rule)) {
    if (subject == Subject::kQp) {
      raise_on_qp(lock, *qp, type);
    } else if (subject == Subject::kCq) {
      overrun(lock, *cqs.find(qp->send_cq));
    } else if (done.insert(qp->srq).second) {
      raise_on_srq(lock, *srqs.find(qp->srq), type);
    }
  }
}

bool has_target(const Lock& lock, const rules::Rule& rule) {
  if (rule.action == Action::kCmEvent) return any_established(lock, rule.where);
  if (rule.action == Action::kEvent &&
      subject_of(static_cast<ibv_event_type>(rule.code)) != Subject::kPort) {
    return !targets_of(rule).empty();
  }
  return any_context();
}

void set_port(const Lock& lock, bool down) {
  run().board().node(run().node()).port_down = down;
  run().board().changed();
  raise_on_contexts(lock, down ? IBV_EVENT_PORT_ERR : IBV_EVENT_PORT_ACTIVE);
  if (!down) raise_on_contexts(lock, IBV_EVENT_GID_CHANGE);  // the kernel has refilled the table
}

void begin_rule(const Lock& lock, DeviceRules& rules, const board::Due& due) {
  const board::Firing& firing = due.firing;
  if (due.timed) run().fire(firing.id, site_at(rules::Point::kNone));
  switch (firing.rule->action) {
    case Action::kPortDown:
      rules.port_down.insert(firing.id);
      if (rules.port_down.size() == 1) set_port(lock, true);
      break;
    case Action::kRemoveDevice:
      rules.removed.insert(firing.id);
      is_removed.set(true);
      queue_device_removal(lock);
      kill_device(lock);
      break;
    case Action::kCmEvent: queue_on_established(lock, *firing.rule); break;
    default: perform_event(lock, rules, firing);
  }
}

void end_rule(const Lock& lock, DeviceRules& rules, board::RuleId id) {
  rules.waiting.remove_if([id](const board::Due& due) { return due.firing.id == id; });
  if (rules.port_down.erase(id) != 0 && rules.port_down.empty()) set_port(lock, false);
  rules.fatal.erase(id);
  rules.removed.erase(id);
  is_removed.set(!rules.removed.empty());
  is_lost.set(!rules.removed.empty() || !rules.fatal.empty());
}

void begin_waiting_rules(const Lock& lock, DeviceRules& rules) {
  rules.waiting.remove_if([&](const board::Due& due) {
    if (!has_target(lock, *due.firing.rule)) return false;
    begin_rule(lock, rules, due);
    return true;
  });
}

void catch_up() {
  const board::Board& board = run().board();
  if (generation_met == board.generation() || Lock::held_by_this_thread()) return;
  const Lock lock;
  // Before its first context a process is not on the node's device, and has no agent to end a rule.
  if (any_context() || is_lost.get()) follow_agenda(lock);
}

}  // namespace

Instant follow_agenda(const Lock& lock) {
  DeviceRules& rules = per_process<DeviceRules>();
  const std::uint32_t generation = run().board().generation();
  for (const board::Due& due : rules.timed.take(Clock::now())) {
    if (due.edge == board::Due::Edge::kEnds) {
      // Its target may have come in time, and we late. Only a removed rule is too late for that.
      if (run().board().rules().find(due.firing.id)->live()) begin_waiting_rules(lock, rules);
      end_rule(lock, rules, due.firing.id);
    } else {
      rules.waiting.push_back(due);
      begin_waiting_rules(lock, rules);
    }
  }
  begin_waiting_rules(lock, rules);

  // The process that took the port down may have died before its time was up.
  const bool first = !std::exchange(rules.followed, true);
  if (first && rules.port_down.empty() && rules.waiting.empty() &&
      run().board().node(run().node()).port_down.exchange(false)) {
    run().board().changed();
  }
  generation_met = generation;
  return rules.timed.next();
}

bool device_lost() {
  catch_up();
  return is_lost.get();
}

bool device_removed() {
  catch_up();
  return is_removed.get();
}

void apply_port_state(ibv_port_attr& attr) {
  constexpr std::uint8_t kPhysicallyDisabled = 3;
  if (current_run() == nullptr || !run().board().node(run().node()).port_down) return;
  attr.state = IBV_PORT_DOWN;
  attr.phys_state = kPhysicallyDisabled;
}

// Left to the agent, since the caller is in the middle of making the connection.
void offer_target(const Lock& /*lock*/) {
  if (run().board().rules().size() != 0 && !per_process<DeviceRules>().waiting.empty())
    wake_agent();
}

}  // namespace fabric::interposer
