// Events that the program has got and must acknowledge, or else the destroying of their object
// waits for ever.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

namespace fabric::interposer::check {

void got_event(ibv_cq* cq);
void got_event(const void* object, const ibv_async_event& event);
void got_event(rdma_cm_event* event);

void acknowledged(ibv_cq* cq, unsigned count);
void acknowledged(const void* object, const ibv_async_event& event);
void acknowledged(rdma_cm_event* event);

// Before the object is destroyed. If nobody is left to acknowledge its events, that is a finding,
// and we do it so that the program goes on.
void settle_events(const void* object);

}  // namespace fabric::interposer::check
