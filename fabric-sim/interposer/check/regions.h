// Registered memory: which region a segment lies in, and what the program has since let go of.
#pragma once

#include "interposer/check/state.h"

namespace fabric::interposer::check {

// How many regions have been registered. One that is registered later has a greater serial.
inline constinit std::atomic<std::uint64_t> registrations{0};

// Without the lock. False only if no region overlaps the range.
bool may_be_registered(Range range);

void add_region(Session& session, Region region);
// `stack` is null if the region is only being changed.
void remove_region(Session& session, Range range, std::uint32_t lkey, const CallStack* stack);

// The one that has the key and holds the segment, though it be deregistered; or null.
const Region* region_of(Session& session, const ibv_sge& segment);
// One that overlaps the range, and was made while that region was registered; or null.
const Hole* hole_in(Session& session, const Region& region, Range range);

// The program lets go of memory. It affects the regions up to that serial.
void lose(Session& session, const Hole& hole);
// malloc has given it out again. If the pages have stayed, an old registration is as good as new.
void regain(Session& session, Range range);
// We must not read it any more.
void stop_reading(Session& session, Range range);

// Whether a change in those bytes may be a peer's doing.
bool peers_may_write(Session& session, Range range);

std::string_view name_of(Loss loss);

}  // namespace fabric::interposer::check
