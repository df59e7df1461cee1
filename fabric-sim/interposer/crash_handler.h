// The signal handler by which a crashing thread sends its stack to the supervisor.
#pragma once

#include "shared/board/process_notice.h"

namespace fabric::interposer {

// Takes each signal of a crash that the program leaves to its default action.
void catch_crashes();

// From crash_hooks.cc, and safe in a signal handler: tells of the calling thread's crash.
void tell_of_own_crash(int signal, std::string_view stack);

}  // namespace fabric::interposer
