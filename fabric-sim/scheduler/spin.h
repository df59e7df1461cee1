// Loops that wait for memory to change, and make no call: `while (*flag == 0) {}`.
//
// When such a loop is interrupted depends on the machine, but it does not matter, since every lap
// is like the last. A thread is single-stepped to see whether its registers and the top of its
// stack come round again. If so, it is stepped on to the loop's first instruction, and left there.
#pragma once

#include "scheduler/tasks.h"

namespace fabric::scheduler {

// Both step the task, which may leave it with a stop, or dying.
bool find_spin(Tasks& tasks, Task& task);
bool still_spins(Tasks& tasks, Task& task);

}  // namespace fabric::scheduler
