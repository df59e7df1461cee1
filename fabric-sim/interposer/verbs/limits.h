// The action `limit`: a smaller device, or less lockable memory, for each process.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "interposer/inventory.h"
#include "shared/rules/rule.h"

namespace fabric::interposer {

// Whether a rule allows less than is wanted. If so, the rule has fired.
bool exceeds(rules::Key key, std::uint64_t wanted);

// Whether the rules allow one more object, which pins that many bytes.
bool room_for(Object kind, std::uint64_t pinned);

// The whole pages that a registration covers, which is what the kernel charges for.
std::uint64_t pages_spanned(const void* address, std::size_t length);

void apply_limits(ibv_device_attr& attr);

}  // namespace fabric::interposer
