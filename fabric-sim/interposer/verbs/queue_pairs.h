// A QP's life: its record, its connection, and the ways in which a fault ends it.
#pragma once

#include <string_view>

#include "base/hints.h"
#include "interposer/verbs/objects.h"

namespace fabric::interposer {

// What we put in a context's ops.
ibv_qp* create_qp_ex(ibv_context* context, ibv_qp_init_attr_ex* attr);

inline board::Connection link_of(const QpRecord* qp) {
  return qp != nullptr ? qp->link() : board::Connection();
}

// How the board knows one of this node's QPs.
board::Endpoint endpoint_of(std::uint32_t qp_number);

// The site of one of the QP's transfers, which for a receive comes from the peer.
rules::Site transfer_site(rules::Point point, const QpRecord* qp, rules::Op op);

// Whether a rule might select that site, at kCompletion, kPostRecv or kRemoteAccess. The answer is
// remembered, so that rules about other connections cost this one's data path only a few loads.
FABRIC_RARE bool look_for_rules(const QpRecord& qp, rules::Point point, rules::Op op,
                                std::uint64_t known);

constexpr std::uint64_t site_bit(rules::Point point, rules::Op op) {
  const unsigned row = point == rules::Point::kCompletion ? 0
                       : point == rules::Point::kPostRecv ? 1
                                                          : 2;
  return std::uint64_t{1} << (row * 10 + static_cast<unsigned>(op));
}

inline bool may_be_selected(const QpRecord* qp, rules::Point point, rules::Op op) {
  if (!run().listens(point)) return false;
  if (qp == nullptr) return true;
  const std::uint64_t generation = run().board().generation();
  std::uint64_t known = qp->unselected.load(std::memory_order_relaxed);
  if (known >> 32 != generation) known = generation << 32;
  return (known & site_bit(point, op)) == 0 && look_for_rules(*qp, point, op, known);
}

std::string_view name_of(ibv_qp_state state);

// Puts the QP in error, so that the device flushes it.
void fail_qp(const Lock& lock, QpRecord& qp);
// The same, announced by an async event.
void break_qp(const Lock& lock, QpRecord& qp, ibv_event_type cause);

}  // namespace fabric::interposer
