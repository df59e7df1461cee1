// The stack of each call that --check may later have to point at.
//
// To unwind takes microseconds, and a post takes a fraction of one. So a stack is unwound once, and
// kept with the places in memory where its return addresses lay. A later call has that stack if it
// has the same stack pointer, and those places still hold those addresses.
#pragma once

#include <string_view>

namespace fabric::interposer::check {

// Never freed, so its address stands for it.
class CallStack;

// Takes no lock of ours, and may take the loader's.
const CallStack* current_stack();

// As a record's `stack` field has it. It may take the loader's lock, too.
std::string_view text_of(const CallStack* stack);

}  // namespace fabric::interposer::check
