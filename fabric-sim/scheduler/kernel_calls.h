// System calls that the kernel carries out, and that may block.
//
// Nothing of pipes or sockets is imitated. A call goes to the kernel without its time
// limit, and a thread that falls asleep in it is blocked. It stops again at the call's exit, so it
// cannot run on when it wakes. The kernel wakes sleepers within the call that gives them cause to.
// So once that call is over and all have come to rest, who has woken depends on nothing but the
// calls made so far.
#pragma once

#include "scheduler/world.h"

namespace fabric::scheduler {

// Each is for the running task, at the entry of its call, and is true if that task runs on.
bool make_call(World& world, Task& task);
// The same, but it does not look whom the call has woken.
bool start_call(World& world, Task& task);
// One on a terminal, say. The run stands still meanwhile, unless input is slow to come.
bool make_outside_call(World& world, Task& task);
// For a task that was interrupted in a call that we do not hear of.
bool remake_unseen_call(World& world, Task& task);

// When the task's call is to end: kNever if it has no limit. Nothing if the kernel is to keep the
// limit, which is zero or not valid.
std::optional<Instant> end_of_call(const World& world, const Task& task);

bool was_interrupted(long result);

// Ends a blocked task's call as if its time limit had passed.
void end_wait(World& world, Task& task);

// Lets those that have woken join the line. True if any of the nodes' has.
bool take_woken(World& world, const std::function<bool(const Task&)>& concerns);
inline bool anybody(const Task& /*task*/) { return true; }
bool waits_for_descriptor(const Task& task);
inline constexpr const char* kWokenFromOutside =
    "a thread was woken late by the kernel, or from outside the run";
// After a signal has been sent.
void take_signalled(World& world);

}  // namespace fabric::scheduler
