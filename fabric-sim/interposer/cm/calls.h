// The way into librdmacm.
#pragma once

#include "interposer/calls.h"
#include "interposer/cm/ids.h"
#include "interposer/loader/callers.h"

namespace fabric::interposer {

// For a hook to ask. Whether librdmacm's calls to itself reach our hooks depends on how it was
// linked, so the hooks do nothing about those; see commands.cc.
inline bool is_programs_call(const void* caller = __builtin_return_address(0)) {
  locate_cm();
  return !InsideCm::active() && !is_in_cm(caller);
}

// Like intercept(), if the call is the program's.
template <typename Body>
auto intercept_cm(const CallInfo& call, Body body, const board::Connection& link = {},
                  const void* caller = __builtin_return_address(0)) {
  if (!is_programs_call(caller)) return body();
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
