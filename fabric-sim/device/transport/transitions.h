// Which QP state changes exist, and which attributes each one needs and allows.
#pragma once

#include <infiniband/verbs.h>

#include <string>

#include "device/transport/host.h"

namespace fabric::transport {

std::string state_name(ibv_qp_state state);

// What is wrong with a request to modify a QP. Empty when nothing is.
trace::Clue find_fault(wire::Service service, ibv_qp_state from, const ibv_qp_attr& wanted,
                       unsigned mask, const Quirks& adapter = {});

// Copies the attributes that `mask` names, other than the state.
void copy_attributes(const ibv_qp_attr& wanted, unsigned mask, ibv_qp_attr& into);

}  // namespace fabric::transport
