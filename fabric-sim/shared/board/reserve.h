// Most of the board's file is a hole, and touching a hole raises SIGBUS once the disk has filled.
#pragma once

#include <cstddef>

namespace fabric::board {

// Gives these bytes of a shared mapping their place on the disk, and changes none. If there is no
// room it is false, and says so on standard error, once in a process. Keeps errno.
bool reserve_on_disk(const void* start, std::size_t size) noexcept;

}  // namespace fabric::board
