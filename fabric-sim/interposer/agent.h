// The threads that act while the program does not: on time, and on changes to a live run.
//
// One sleeps on the board from the moment a device is opened, since a rule may be added while the
// program is blocked. It starts the second, which does the work, only when there is some.
#pragma once

#include <cstdint>

namespace fabric::interposer {

void watch_board();

// Has the worker look at everything that it tends. Both may be called with any lock held.
void wake_agent();
// Has it call channel_ready(key) whenever the descriptor is readable.
void watch_descriptor(int fd, std::uint64_t key);
void unwatch_descriptor(int fd);

}  // namespace fabric::interposer
