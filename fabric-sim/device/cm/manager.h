// Finds the connection that a message belongs to, and answers those that belong to none.
#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "device/cm/connection.h"

namespace fabric::cm {

class Manager {
 public:
  // `first_id` should differ between lives of a node, or its new requests look like duplicates.
  Manager(Host& host, TimerQueue& timers, std::uint32_t first_id)
      : host_(host), timers_(timers), next_id_(first_id) {}

  void receive(const Route& route, const wire::CmMessage& message);
  // Answers as a node with no listener and no connection does.
  void answer_stray(Route route, const wire::CmMessage& message);

  Connection* find(wire::CommId local_id) const;
  std::vector<Connection*> connections() const;
  bool has_connection_to(const wire::Gid& remote) const { return remotes_.contains(remote); }

 private:
  friend class Connection;

  Host& host() const { return host_; }
  TimerQueue& timers() const { return timers_; }
  wire::CommId enrol(Connection& connection);
  void index_remote(Connection& connection);
  void withdraw(Connection& connection);
  // A peer that offers a QP which is still connected here has lost its memory of that. The old
  // connection is then ended, and the result is true.
  bool evict_stale(const wire::Gid& remote, wire::QpNumber qp);

  void on_request(Route route, const wire::CmMessage& request);
  Connection* find_remote(const wire::Gid& remote, wire::CommId id) const;

  Host& host_;
  TimerQueue& timers_;
  std::uint32_t next_id_;
  std::unordered_map<wire::CommId, Connection*> by_local_id_;
  std::multiset<wire::Gid> remotes_;
  std::map<std::pair<wire::Gid, wire::CommId>, Connection*> by_remote_id_;
  std::map<std::pair<wire::Gid, wire::QpNumber>, Connection*> by_remote_qp_;
};

}  // namespace fabric::cm
