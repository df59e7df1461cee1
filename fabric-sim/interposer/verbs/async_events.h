// Async events: the device's, which we trace, and ours, which take the same way to the program.
#pragma once

#include "interposer/verbs/objects.h"

namespace fabric::interposer {

// What an event is about. kPort covers the device as a whole.
enum class Subject : std::uint8_t { kPort, kCq, kQp, kSrq, kWq };
Subject subject_of(ibv_event_type type);

void raise_event(const Lock& lock, ContextRecord& context, const ibv_async_event& event);

// Before a QP, CQ or SRQ is destroyed: drops our events about it that the program has not taken,
// and waits until it has acknowledged the others.
void withdraw_events(Lock& lock, ContextRecord& context, const void* object,
                     const Unacknowledged& unacknowledged);

}  // namespace fabric::interposer
