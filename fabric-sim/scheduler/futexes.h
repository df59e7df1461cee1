// Waits on a process's own futexes, which is what its locks and condition variables come to.
//
// To let a thread sleep in the kernel, and to find out who has woken, takes many times as long as a
// stop. So a waiter is only parked, at the entry of its call, and a wake is answered here. Before
// anything that only the kernel can judge, such as a signal, the parked ones make their calls after
// all. The kernel then looks at the word again, so no wake-up can be lost on the way.
#pragma once

#include "scheduler/world.h"

namespace fabric::scheduler {

// For the running task, at the entry of a futex call. False if the kernel must carry it out.
bool serve_futex(World& world, Task& task);

// When a parked task's time is over.
void time_out_parked(World& world, Task& task);

// Now and then. Nothing else would tell us of such a signal.
void heed_outside_signals(World& world);

// Those of one process, or of all. True if there were any.
bool send_parked_to_kernel(World& world, const Process* only = nullptr);

}  // namespace fabric::scheduler
