// rdma_cm events of our own making.
//
// A program polls the same descriptor that librdmacm writes its commands to, so no relay can stand
// in for it. Instead a private id on the same channel resolves this node's own address, and the
// real event that this brings is exchanged for ours when it is read.
#pragma once

#include "interposer/cm/ids.h"
#include "shared/rules/rule.h"

namespace fabric::interposer {

// The status that the event has when the kernel reports it.
int usual_status(rdma_cm_event_type type);

// Queues the event. It is on its way after the next send_queued_cm_events(), which must be called
// with no lock held.
void queue_cm_event(const Lock& lock, CmId& id, rdma_cm_event_type type, int status);
void send_queued_cm_events();

// These leave the sending to the agent.
void queue_device_removal(const Lock& lock, rules::Set<rules::Device> devices);
void queue_on_established(const Lock& lock, const rules::Rule& rule);
bool any_established(const Lock& lock, const rules::Selectors& where);

bool is_carrier(const rdma_cm_event& event);
// Takes the carrier's event. Gives ours, or null if that has been withdrawn.
rdma_cm_event* exchange_carrier(rdma_cm_event* carried);

// Frees the event if it is ours.
bool acknowledge_forged(rdma_cm_event* event);

// Before an id is destroyed: drops its events that the program has not taken, and waits until it
// has acknowledged the others. Call with no lock held.
void withdraw_cm_events(rdma_cm_id* raw);

}  // namespace fabric::interposer
