// A QP's life: its record, its connection, and the ways in which a fault ends it.
#pragma once

#include <string_view>

#include "inject/verbs/objects.h"

namespace fabric::inject {

// What we put in a context's ops.
ibv_qp* create_qp_ex(ibv_context* context, ibv_qp_init_attr_ex* attr);

inline board::Connection link_of(const Qp* qp) {
  return qp != nullptr ? qp->link() : board::Connection();
}

// How the board knows one of this node's QPs.
board::Endpoint endpoint_of(std::uint32_t qp_number);

// The site of one of the QP's transfers, which for a receive comes from the peer.
faults::Site transfer_site(faults::Point point, const Qp* qp, faults::Op op);

std::string_view name_of(ibv_qp_state state);

// Puts the QP in error, so that the device flushes it.
void fail_qp(const Lock& lock, Qp& qp);
// The same, announced by an async event.
void break_qp(const Lock& lock, Qp& qp, ibv_event_type cause);

}  // namespace fabric::inject
