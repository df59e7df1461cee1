// A connection manager under a virtual clock, with what it sends in the test's hands.
#pragma once

#include <deque>
#include <set>

#include "base/virtual_clock.h"
#include "device/cm/manager.h"

namespace fabric::cm {

struct Node final : Host, Owner {
  Node(VirtualClock& clock, std::uint32_t number)
      : gid(wire::Gid::ipv4(number)), manager(*this, clock, number << 24) {}
  ~Node() override { connections.clear(); }

  bool send(Route& /*route*/, const wire::CmMessage& message, std::uint32_t /*attempt*/) override {
    sent.push_back(message.kind);
    const bool lost = loses.contains(message.kind);
    outbox.emplace_back(wire::decode_cm(wire::encode(message)).value_or(wire::CmMessage{}), lost);
    return !lost;
  }
  void report_loss(const Route& /*route*/, const wire::CmMessage& unanswered) override {
    outbox.emplace_back(wire::CmMessage{.remote_id = unanswered.local_id}, true);
  }
  Admission admit(const Route& /*route*/, const wire::CmMessage& /*request*/) override {
    return admission;
  }
  void adopt(std::unique_ptr<Connection> connection, const wire::CmMessage& /*request*/) override {
    connection->set_owner(*this);
    connections.push_back(std::move(connection));
  }
  void on_event(Event event, const wire::CmMessage* message) override {
    events.push_back(event);
    if (message != nullptr) last = *message;
  }
  Connection& newest() { return *connections.back(); }

  wire::Gid gid;
  Manager manager;
  Admission admission = Admission::kListening;
  std::set<wire::CmKind> loses;
  std::deque<std::pair<wire::CmMessage, bool>> outbox;  // With whether it is lost.
  std::vector<wire::CmKind> sent;
  std::vector<Event> events;
  wire::CmMessage last;
  std::vector<std::unique_ptr<Connection>> connections;
};

}  // namespace fabric::cm
