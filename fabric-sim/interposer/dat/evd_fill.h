// Fills a provider's own EVD through its public calls, and empties it again.
//
// The queue is filled with marks: software events that the program never sees. Real events that
// were in it are set aside for the program, which is kept away from the provider meanwhile. So the
// next event finds no room, however promptly the program drains its EVDs.
#pragma once

#include "interposer/dat/objects.h"

namespace fabric::interposer {

bool is_mark(const DAT_EVENT& event);

// All of these need Lock(Domain::kDat).
void fill_evd(const Lock& lock, Evd& evd);
void unfill_evd(const Lock& lock, Evd& evd);

// Sets aside, and so traces, what an async EVD holds. Does nothing if the program is waiting there.
void collect(const Lock& lock, Evd& async);

// Lets the provider try to queue a completion on an filled EVD. True if it was lost.
bool offer_completions(const Lock& lock, Evd& evd);

// Has the provider raise one async event that does the program no harm.
void provoke_async_event(const Lock& lock, const Ia& ia);

// Whether an filled async EVD has died of an overflow. If so, traces what it now answers.
bool confirm_death(const Lock& lock, Evd& async);

}  // namespace fabric::interposer
