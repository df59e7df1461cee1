#include "device/engine/engine.h"

#include <cassert>

#include "base/hints.h"
#include "base/tsan.h"
#include "device/engine/qp.h"
#include "device/engine/refusal.h"

namespace fabric::engine {

Engine::Engine(const board::Run& run, TimerQueue& timers)
    : run_(run),
      profile_(profile_for(run.settings())),
      timers_(timers),
      link_(run, *this, timers),
      memory_(timers, run.node()),
      connector_(*this) {}

bool Engine::progress(std::size_t batch) {
  const bool progressed = link_.poll(batch);
  if (!dead_cq_) return progressed;
  fail_qps_of_dead_cqs();
  return true;
}

FABRIC_RARE void Engine::fail_qps_of_dead_cqs() {
  dead_cq_ = false;
  for (Qp* qp : qps_) {
    if (qp != nullptr) qp->fail_if_cq_is_dead();
  }
}

void Engine::count(const link::Arrival& arrival) {
  const wire::Header& header = arrival.packet.header;
  link_.count_arrival(arrival);
  writes_landed_ += header.is(wire::kWrite | wire::kLast) ? 1 : 0;
  one_sided_requests_ += header.is(wire::kSend) || header.is(wire::kResponse) ? 0 : 1;
}

FABRIC_HOT void Engine::on_arrival(const link::Arrival& arrival) {
  tell_tsan_acquire();  // For a receive that was posted since the lock was taken.
  const wire::Header& header = arrival.packet.header;
  if (!arrival.envelope.has(link::Envelope::kLost)) count(arrival);
  if (Qp* qp = find_qp(header.destination)) {
    if (qp->deliver(arrival)) return;
  } else if (header.destination == wire::kManagementQp) {
    return connector_.deliver(arrival);
  } else if (header.destination == wire::kMulticastQp) {
    if (const auto group = groups_.find(arrival.group); group != groups_.end()) {
      for (Qp* member : group->second) member->deliver(arrival);
    }
  }
  if (!header.is(wire::kResponse)) discard(arrival);
}

// A real adapter discards the packet in silence. An RC sender must know, to start its timeout.
FABRIC_RARE void Engine::discard(const link::Arrival& arrival) {
  explain_discard(arrival);
  if (arrival.packet.header.service != wire::Service::kRc) return;
  link::Envelope back{.from = arrival.envelope.to, .to = arrival.envelope.from};
  back.set_source(arrival.packet.header.destination);
  const wire::Header answer{.opcode = wire::Opcode::kAcknowledge,
                            .destination = arrival.envelope.source(),
                            .psn = arrival.packet.header.psn};
  link_.send_loss(link_.peer(arrival.sender), {back, answer, {}, arrival.envelope.round});
}

void Engine::on_death(link::ProcessId process, bool crashed) {
  for (Qp* qp : qps_) {
    if (qp != nullptr) qp->on_death(process);
  }
  connector_.on_death(process, crashed);
}

wire::QpNumber Engine::enrol(Qp& qp) {
  // An adapter goes a long way round before it gives a number out again.
  const std::size_t quarantine = profile_.reuses_qp_numbers ? 0 : 4096;
  auto index = static_cast<std::uint32_t>(qps_.size());
  if (free_indices_.size() > quarantine || index == link::kQpsPerProcess) {
    if (free_indices_.empty()) {
      refuse(ENOMEM, "over-limit", "the process has all of its ", link::kQpsPerProcess,
             " QPs (max_qp)");
    }
    index = free_indices_.front();
    free_indices_.pop();
  } else {
    qps_.push_back(nullptr);
  }
  assert(qps_[index] == nullptr);
  qps_[index] = &qp;
  return link::qp_number(link_.self().slot, index);
}

void Engine::withdraw(Qp& qp) {
  assert(find_qp(qp.number()) == &qp && !in_error_.contains(&qp));
  qps_[link::index_of(qp.number())] = nullptr;
  free_indices_.push(link::index_of(qp.number()));
  for (auto group = groups_.begin(); group != groups_.end();) {
    group->second.erase(&qp);
    group = group->second.empty() ? groups_.erase(group) : std::next(group);
  }
  link_.registry().set_multicast(!groups_.empty());
}

Qp* Engine::find_qp(wire::QpNumber number) const {
  const std::uint32_t index = link::index_of(number);
  return link::slot_of(number) == link_.self().slot && index < qps_.size() ? qps_[index] : nullptr;
}

// Linux has the address already where rdma_cm has been at work. No other is taken to be cached.
bool Engine::finds_neighbour(const Path& path) {
  const link::Port to = path.envelope.to;
  if (path.group || adapter().kind().has_lids ||
      connector_.manager().has_connection_to(link::gid_of(run_.settings(), to))) {
    return true;
  }
  return !link_.registry().is_dark(to.node) && link::carries_arp(run_, path.envelope.from, to);
}

std::uint32_t Engine::add_address(transport::Domain domain, const Path& path) {
  while (next_address_ == 0 || addresses_.contains(next_address_)) ++next_address_;
  addresses_[next_address_] = {domain, path};
  return next_address_++;
}

const Path* Engine::find_address(transport::Domain domain, std::uint32_t handle) const {
  const auto found = addresses_.find(handle);
  return found != addresses_.end() && found->second.first == domain ? &found->second.second
                                                                    : nullptr;
}

void Engine::attach(Qp& qp, const wire::Gid& group) {
  if (qp.service() != wire::Service::kUd || !group.is_multicast()) {
    refuse(EINVAL, "bad-argument", "multicast needs a UD QP and a multicast GID");
  }
  if (!groups_.contains(group) && groups_.size() >= adapter().max_mcast_grp) {
    refuse(ENOMEM, "over-limit", "max_mcast_grp is ", adapter().max_mcast_grp);
  }
  std::set<Qp*>& members = groups_[group];
  if (!members.contains(&qp) && members.size() >= adapter().max_mcast_qp_attach) {
    refuse(ENOMEM, "over-limit", "max_mcast_qp_attach is ", adapter().max_mcast_qp_attach);
  }
  members.insert(&qp);
  link_.registry().set_multicast(true);
}

void Engine::detach(Qp& qp, const wire::Gid& group) {
  const auto found = groups_.find(group);
  if (found == groups_.end() || found->second.erase(&qp) == 0)
    refuse(EINVAL, "wrong-state", "the QP is not attached to that group");
  if (found->second.empty()) groups_.erase(found);
  link_.registry().set_multicast(!groups_.empty());
}

bool Engine::is_attached(Qp& qp) const {
  return std::ranges::any_of(groups_,
                             [&](const auto& group) { return group.second.contains(&qp); });
}

void Engine::note_error(Qp& qp, bool in_error) {
  if (in_error) {
    in_error_.insert(&qp);
  } else {
    in_error_.erase(&qp);
  }
  any_in_error_ = !in_error_.empty();
}

void Engine::flush_late_receives() {
  for (Qp* qp : in_error_) qp->transport().look_at_receives();
}

}  // namespace fabric::engine
