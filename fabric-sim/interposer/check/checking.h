// Whether this run looks for misuse. docs/check.md says what that finds.
//
// The checker keeps a ledger of what the program has posted and not yet seen complete, and judges
// each call against it. It goes by what the program may know, and not by what the device has
// happened to do, so it finds the same on every back end. From the bottom up:
//
//   stacks, digest, intervals, tools   its instruments
//   bulletin                           what the processes of a run tell each other
//   model, state, report               all that it knows, the lock on that, and reporting
//   regions, heap_hooks                registered memory, and its loss
//   claims, contents, ordering, ledger requests, from their post to their completion
//   events, graveyard                  the ends of objects
//   verbs, dat                         the two APIs, in those terms
#pragma once

#include "interposer/process.h"

namespace fabric::interposer::check {

inline bool checking() {
  const board::Run* joined = joined_run.load(std::memory_order_acquire);
  return __builtin_expect(joined != nullptr && joined->settings().check, 0);
}

}  // namespace fabric::interposer::check
