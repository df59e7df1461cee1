// What the trace says of DAT's events.
#pragma once

#include "interposer/dat/objects.h"

namespace fabric::interposer {

rules::Stream stream_of(const DAT_EVENT& event);

// "a DTO EVD"
std::string_view describe(const Evd& evd);

// For an event that has just left the provider's queue.
void observe_event(Evd& evd, const DAT_EVENT& event);

// Asks the provider, and traces the answer if it is news. Call with no lock held.
void record_ep_state(Handle handle);

// The EP's connection number; zero if we have not been able to learn it.
std::uint32_t conn_of(Ep& ep);

}  // namespace fabric::interposer
