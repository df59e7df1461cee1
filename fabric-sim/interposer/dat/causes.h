// Why an EVD lost an event. abi.h declares the same for a call that failed.
#pragma once

#include "interposer/dat/objects.h"

namespace fabric::interposer {

// For the provider's report on the async EVD. `named` is null if that names no EVD of ours.
void explain_overflow(const Evd& async, const Evd* named, std::uint64_t object);

// For a call that an async EVD has refused, as it does once it has overflowed.
void explain_dead_async(const Evd& async);

}  // namespace fabric::interposer
