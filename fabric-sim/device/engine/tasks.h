// Other threads, as a standby deals with them. Nothing here allocates.
#pragma once

#include "base/owned_lock.h"

namespace fabric::engine {

// A program's thread can be stopped in the middle of the device's work. This runs that one thread
// on, with ptrace, until it gives the lock up, which is before it is back in the program. The
// caller must be waiting for the lock. A thread that a debugger has cannot be moved.
void let_stopped_holder_finish(const OwnedLock& lock);

}  // namespace fabric::engine
