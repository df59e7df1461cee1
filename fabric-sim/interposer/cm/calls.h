// The way into librdmacm.
#pragma once

#include "interposer/calls.h"
#include "interposer/cm/ids.h"

namespace fabric::interposer {

// Like intercept(). Whether librdmacm's calls to itself reach our hooks depends on how it was
// linked, so rules never meet those.
template <typename Body>
auto intercept_cm(const CallInfo& call, Body body, const board::Connection& link = {}) {
  if (InsideCm::active()) return body();
  const auto inside = [&] {
    const InsideCm scope;
    return body();
  };
  return intercept(call, inside, link);
}

// These do nothing outside a run.
void track_id(rdma_cm_id* raw, bool synchronous);
void untrack_id(rdma_cm_id* raw);
board::Connection connection_of(const rdma_cm_id* raw);

}  // namespace fabric::interposer
