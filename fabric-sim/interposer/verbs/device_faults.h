// The rules that happen at one moment: port-down, event, remove-device, and a timed cm-event.
#pragma once

#include <infiniband/verbs.h>

#include "interposer/process.h"

namespace fabric::interposer {

// Both first carry out what has come due, so that a call which follows a rule always meets it.
// The first asks about OnDevice's device; where there is none, whether all are lost.
bool device_lost();
rules::Set<rules::Device> removed_devices();

// For OnDevice's device.
void apply_port_state(ibv_port_attr& attr);

// There is a new connection, which a rule may have been waiting for.
void offer_target(const Lock& lock);

// Carries out what has come due, and says when there is more. The first call in a process passes
// over the rules that have ended, so it must not come later than the process's first context.
Instant follow_agenda(const Lock& lock);

}  // namespace fabric::interposer
