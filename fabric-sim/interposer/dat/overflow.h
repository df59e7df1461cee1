// The action overflow-evd: when an EVD is filled, and how we learn that an event has been lost.
#pragma once

#include "interposer/dat/objects.h"

namespace fabric::interposer {

FABRIC_RARE void meet_overflow_rules(Evd& evd, rules::Stream stream);

// The program has done something that leads to an event of this stream, or is asking for one. The
// rules are met now, once for each event, since it has to be before the event arrives.
inline void expect_event(Evd* evd, rules::Stream stream) {
  if (evd != nullptr && run().listens(rules::Point::kEvdEvent)) meet_overflow_rules(*evd, stream);
}

inline unsigned stream_bit(rules::Stream stream) { return 1U << static_cast<unsigned>(stream); }

// The refusal may be all that the provider has to say of such an overflow.
void software_event_refused(Evd& evd);

// Gives the EVD back to the program, whether or not an event was lost. Hold Lock(Domain::kDat).
void end_overflow(const Lock& lock, Evd& evd);

// For the agent. Says when it has more to do.
Instant tend_overflows();

}  // namespace fabric::interposer
