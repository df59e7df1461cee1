// Lets a program that polls do the device's work on its own core. Polling a CQ and posting a
// receive never reach the kernel, so the driver's functions for them are wrapped in the context's
// table. Everything works without this, only slower: FABRIC_POLL_HOOK=0 turns it off.
#pragma once

#include "device/uabi/context.h"

namespace fabric::uabi {

// `cq` is the handle that libibverbs gave a CQ, which is the address of its ibv_cq.
void accelerate_context(Context& context, std::uint64_t cq);
// For an extended CQ, which has functions of its own once it is complete.
void accelerate_cq(Context& context, std::uint64_t cq);

}  // namespace fabric::uabi
