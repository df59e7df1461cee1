// The rules that happen at one moment: port-down, event, remove-device, and a timed cm-event.
#pragma once

#include <infiniband/verbs.h>

#include "inject/process.h"

namespace fabric::inject {

// Both first carry out what has come due, so that a call which follows a rule always meets it.
bool device_lost();
bool device_removed();

void apply_port_state(ibv_port_attr& attr);

// There is a new context or connection, which a rule may have been waiting for.
void offer_target(const Lock& lock);

// For the agent. Says when it has more to do.
Instant tend_device_rules();

}  // namespace fabric::inject
