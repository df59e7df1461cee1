#include "device/cm/manager.h"

#include <cassert>

namespace fabric::cm {
namespace {

template <typename Map>
Connection* find_in(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : found->second;
}

wire::CmMessage answer_to(const wire::CmMessage& message, wire::CmKind kind,
                          wire::RejectReason reason = {}) {
  return {
      .kind = kind, .local_id = message.remote_id, .remote_id = message.local_id, .reason = reason};
}

}  // namespace

void Manager::receive(const Route& route, const wire::CmMessage& message) {
  if (message.kind == wire::CmKind::kReq || message.kind == wire::CmKind::kSidrReq) {
    return on_request(route, message);
  }
  // One who gives up before the REP has never learnt our id.
  Connection* connection = message.remote_id == wire::CommId{}
                               ? find_remote(route.remote, message.local_id)
                               : find(message.remote_id);
  if (connection == nullptr || connection->route().remote != route.remote) {
    return answer_stray(route, message);
  }
  connection->receive(message);
}

void Manager::on_request(Route route, const wire::CmMessage& request) {
  Connection* earlier = find_remote(route.remote, request.local_id);
  if (earlier != nullptr && earlier->state() != State::kIdle) return earlier->receive(request);

  if (request.kind == wire::CmKind::kReq && evict_stale(route.remote, request.qp)) {
    host_.send(route, answer_to(request, wire::CmKind::kRej, wire::RejectReason::kStaleConnection),
               1);
    return;
  }
  switch (host_.admit(route, request)) {
    case Admission::kNoListener: return answer_stray(route, request);
    // Not rejected, as in Linux: a retry may find room.
    case Admission::kBacklogFull: return host_.report_loss(route, request);
    case Admission::kListening:
      return host_.adopt(std::make_unique<Connection>(*this, route, request), request);
  }
}

void Manager::answer_stray(Route route, const wire::CmMessage& message) {
  using enum wire::CmKind;
  using enum wire::RejectReason;
  switch (message.kind) {
    case kReq: host_.send(route, answer_to(message, kRej, kInvalidServiceId), 1); break;
    case kSidrReq:
      host_.send(route, answer_to(message, kSidrRep, wire::kSidrUnsupported), 1);
      break;
    case kRep: host_.send(route, answer_to(message, kRej, kInvalidCommId), 1); break;
    case kDreq: host_.send(route, answer_to(message, kDrep), 1); break;
    default: break;
  }
}

bool Manager::evict_stale(const wire::Gid& remote, wire::QpNumber qp) {
  Connection* old = find_in(by_remote_qp_, {remote, qp});
  return old != nullptr && old->state() == State::kEstablished && old->disconnect();
}

Connection* Manager::find(wire::CommId local_id) const { return find_in(by_local_id_, local_id); }

Connection* Manager::find_remote(const wire::Gid& remote, wire::CommId id) const {
  return find_in(by_remote_id_, {remote, id});
}

std::vector<Connection*> Manager::connections() const {
  std::vector<Connection*> all;
  all.reserve(by_local_id_.size());
  for (const auto& [id, connection] : by_local_id_) all.push_back(connection);
  return all;
}

wire::CommId Manager::enrol(Connection& connection) {
  remotes_.insert(connection.route().remote);
  for (;;) {
    const wire::CommId id{next_id_++};
    if (id != wire::CommId{} && by_local_id_.try_emplace(id, &connection).second) return id;
  }
}

void Manager::index_remote(Connection& connection) {
  by_remote_id_[{connection.route().remote, connection.remote_id()}] = &connection;
  by_remote_qp_[{connection.route().remote, connection.remote_qp()}] = &connection;
}

void Manager::withdraw(Connection& connection) {
  const auto erase_own = [&](auto& map, auto number) {
    const auto found = map.find({connection.route().remote, number});
    if (found != map.end() && found->second == &connection) map.erase(found);
  };
  assert(find(connection.local_id()) == &connection);
  by_local_id_.erase(connection.local_id());
  remotes_.erase(remotes_.find(connection.route().remote));
  erase_own(by_remote_id_, connection.remote_id());
  erase_own(by_remote_qp_, connection.remote_qp());
}

}  // namespace fabric::cm
