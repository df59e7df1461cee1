// Follows the timed rules for this process, and gives each device event its aftermath.
//
// Each process of the node follows the board by itself: the agent on time, and a hook before it
// answers for the device. A rule that is due waits until the process has something for it to act
// on, such as a context or a connected QP. What lasts, as a lost device does, ends with its rule.
#include "interposer/verbs/device_faults.h"

#include <list>
#include <map>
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
using Devices = rules::Set<rules::Device>;
using DevicesByRule = std::map<board::RuleId, Devices>;

struct DeviceRules {
  board::TimedRules timed{
      run(), {Action::kPortDown, Action::kEvent, Action::kRemoveDevice, Action::kCmEvent}};
  std::list<board::Due> waiting;  // for something to happen to
  DevicesByRule port_down, fatal, removed;
  bool followed = false;
};

// The child of a fork finds it empty: nothing there would end a rule that its parent began.
class ProcessDevices {
 public:
  void set(Devices devices) {
    devices_ = devices;
    set_in_ = fork_epoch.load();
  }
  Devices get() const { return set_in_ == fork_epoch ? devices_.load() : Devices{}; }

 private:
  std::atomic<Devices> devices_{};
  std::atomic<std::uint32_t> set_in_{0};
};

constinit ProcessDevices lost_here;
constinit ProcessDevices removed_here;
constinit std::atomic<std::uint32_t> generation_met{~0U};

Devices joined(const DevicesByRule& by_rule) {
  Devices all;
  for (const auto& entry : by_rule) all = all | entry.second;
  return all;
}

Devices every_device() {
  Devices all;
  for (std::uint32_t i = 0; i < run().settings().devices; ++i) all.add(rules::device_at(i));
  return all;
}

Devices devices_of(const rules::Rule& rule) {
  return rule.where.device.empty() ? every_device() : rule.where.device;
}

bool is_on(Devices devices, const ContextRecord& context) {
  return devices.has(device_of(context.raw->device));
}

bool any_context(Devices devices) {
  bool open = false;
  contexts.for_each([&](const ContextRecord& context) { open = open || is_on(devices, context); });
  return open;
}

void raise_on_contexts(const Lock& lock, Devices devices, ibv_event_type type) {
  const int port = type == IBV_EVENT_DEVICE_FATAL ? 0 : 1;
  contexts.for_each([&](ContextRecord& context) {
    if (!is_on(devices, context)) return;
    raise_event(lock, context, {.element = {.port_num = port}, .event_type = type});
  });
}

void kill_devices(const Lock& lock, Devices devices) {
  lost_here.set(lost_here.get() | devices);
  raise_on_contexts(lock, devices, IBV_EVENT_DEVICE_FATAL);
  qps.for_each([&](QpRecord& qp) {
    if (is_on(devices, *qp.context)) fail_qp(lock, qp);
  });
}

// The connected QPs that an event is for, or whose CQ or SRQ it is for.
std::vector<QpRecord*> targets_of(const rules::Rule& rule) {
  const Subject subject = subject_of(static_cast<ibv_event_type>(rule.code));
  std::vector<QpRecord*> targets;
  qps.for_each([&](QpRecord& qp) {
    const bool has_subject = subject == Subject::kQp ||
                             (subject == Subject::kCq && cqs.find(qp.send_cq) != nullptr) ||
                             (subject == Subject::kSrq && srqs.find(qp.srq) != nullptr);
    if (has_subject && qp.state == IBV_QPS_RTS && selects_link(rule.where, qp.link()) &&
        is_on(devices_of(rule), *qp.context)) {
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
  const Devices devices = devices_of(*firing.rule);
  if (type == IBV_EVENT_DEVICE_FATAL) {
    rules.fatal[firing.id] = devices;
    return kill_devices(lock, devices);
  }
  if (type == IBV_EVENT_GID_CHANGE) move_gids(devices);
  if (subject == Subject::kPort) return raise_on_contexts(lock, devices, type);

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
  return any_context(devices_of(rule));
}

// Brings the ports in line with the rules, which had `before` down.
void set_ports(const Lock& lock, const DeviceRules& rules, Devices before) {
  const Devices down = joined(rules.port_down);
  if (down == before) return;
  auto& on_node = run().board().node(run().node()).ports_down;
  on_node = (on_node.load() - before) | down;  // another process may have another device open
  run().board().changed();
  raise_on_contexts(lock, down - before, IBV_EVENT_PORT_ERR);
  raise_on_contexts(lock, before - down, IBV_EVENT_PORT_ACTIVE);
  raise_on_contexts(lock, before - down, IBV_EVENT_GID_CHANGE);  // the kernel refills the table
}

void begin_rule(const Lock& lock, DeviceRules& rules, const board::Due& due) {
  const board::Firing& firing = due.firing;
  const Devices devices = devices_of(*firing.rule);
  if (due.timed) run().fire(firing.id, site_at(rules::Point::kNone));
  switch (firing.rule->action) {
    case Action::kPortDown: {
      const Devices before = joined(rules.port_down);
      rules.port_down[firing.id] = devices;
      set_ports(lock, rules, before);
      break;
    }
    case Action::kRemoveDevice:
      rules.removed[firing.id] = devices;
      removed_here.set(joined(rules.removed));
      queue_device_removal(lock, devices);
      kill_devices(lock, devices);
      break;
    case Action::kCmEvent: queue_on_established(lock, *firing.rule); break;
    default: perform_event(lock, rules, firing);
  }
}

void end_rule(const Lock& lock, DeviceRules& rules, board::RuleId id) {
  rules.waiting.remove_if([id](const board::Due& due) { return due.firing.id == id; });
  const Devices down = joined(rules.port_down);
  rules.port_down.erase(id);
  set_ports(lock, rules, down);
  rules.fatal.erase(id);
  rules.removed.erase(id);
  removed_here.set(joined(rules.removed));
  lost_here.set(joined(rules.removed) | joined(rules.fatal));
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
  if (any_context(every_device()) || !lost_here.get().empty()) follow_agenda(lock);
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
      !run().board().node(run().node()).ports_down.exchange({}).empty()) {
    run().board().changed();
  }
  generation_met = generation;
  return rules.timed.next();
}

bool device_lost() {
  catch_up();
  const Devices lost = lost_here.get();
  return lost.has(OnDevice::current()) || lost == every_device();
}

Devices removed_devices() {
  catch_up();
  return removed_here.get();
}

void apply_port_state(ibv_port_attr& attr) {
  constexpr std::uint8_t kPhysicallyDisabled = 3;
  if (current_run() == nullptr ||
      !run().board().node(run().node()).ports_down.load().has(OnDevice::current())) {
    return;
  }
  attr.state = IBV_PORT_DOWN;
  attr.phys_state = kPhysicallyDisabled;
}

// Left to the agent, since the caller is in the middle of making the connection.
void offer_target(const Lock& /*lock*/) {
  if (run().board().rules().size() != 0 && !per_process<DeviceRules>().waiting.empty())
    wake_agent();
}

}  // namespace fabric::interposer
