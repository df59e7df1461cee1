// A QP's life: its record, its connection, and the ways in which a fault ends it.
#pragma once

#include <string_view>

#include "interposer/verbs/objects.h"

namespace fabric::interposer {

// What we put in a context's ops.
ibv_qp* create_qp_ex(ibv_context* context, ibv_qp_init_attr_ex* attr);

inline board::Connection link_of(const QpRecord* qp) {
  return qp != nullptr ? qp->link() : board::Connection();
}

struct LinkOf {
  const QpRecord* qp;
  operator board::Connection() const { return link_of(qp); }
};

// How the board knows one of this node's QPs.
board::Endpoint endpoint_of(std::uint32_t qp_number);

// The site of one of the QP's transfers, which for a receive comes from the peer.
rules::Site transfer_site(rules::Point point, const QpRecord* qp, rules::Op op);

// Whether a rule might select that site, at kCompletion, kPostRecv or kRemoteAccess.
inline bool may_be_selected(const QpRecord* qp, rules::Point point, rules::Op op) {
  const auto site = [=] { return transfer_site(point, qp, op); };
  return run().listens(point) && (qp == nullptr || !qp->unselected.has(run(), point, op, site));
}

std::string_view name_of(ibv_qp_state state);

// On iWARP it is rdma_cm that takes a QP to RTS, with no call that we would see.
void note_iwarp_connection(const Lock& lock, const ibv_context& device, std::uint32_t qp_number);

// Puts the QP in error, so that the device flushes it.
void fail_qp(const Lock& lock, QpRecord& qp);
// The same, announced by an async event.
void break_qp(const Lock& lock, QpRecord& qp, ibv_event_type cause);

}  // namespace fabric::interposer
