// The steps of a connection: the rules that meet them, and the events that end them.
#pragma once

#include <optional>

#include "interposer/calls.h"
#include "interposer/cm/ids.h"

namespace fabric::interposer {

struct Outcome {
  rdma_cm_event_type type;
  int status;
};

// The event that a `cm-event` rule gives to this step, and that a `reject` rule gives to a connect.
std::optional<Outcome> event_for(const CallInfo& step, const rdma_cm_id* id, const sockaddr* peer);
std::optional<Outcome> rejection_for(const rdma_cm_id* id);

// Ends a step in this way, without having taken it. Gives what its call is to return.
int conclude(rdma_cm_id* raw, Outcome outcome);

// Ties the id to its QP's connection, which a connect opens.
void note_connection(const rdma_cm_id* raw, std::uint32_t qp_number, bool opens);

// Follows and traces an event of the kernel's.
void observe_event(const rdma_cm_id* raw, Outcome outcome);

// The program is in rdma_get_cm_event, whose hook will observe the event.
using ReadingEvent = Scope<struct ReadingEventTag>;

}  // namespace fabric::interposer
