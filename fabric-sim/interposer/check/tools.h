// AddressSanitizer and valgrind's memcheck, if the program runs under one. They see each
// instruction, and we tell them which bytes are not the program's to touch.
#pragma once

#include <atomic>

#include "interposer/check/intervals.h"

namespace fabric::interposer::check {

enum class Tool : std::uint8_t { kNone, kAsan, kValgrind };
inline constinit std::atomic<Tool> tool{Tool::kNone};

// Sets `tool`, once a device is open.
void find_tool();

// Has ASan report the range, as it would for a copy, unless all of it is allocated.
void vet(Range range);
void forbid(Range range);
void allow(Range range);

// To valgrind alone.
void mark_undefined(Range range);
void mark_defined(Range range);

}  // namespace fabric::interposer::check
