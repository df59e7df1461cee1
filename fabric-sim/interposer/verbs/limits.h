// The action `limit`: a smaller device, or less lockable memory, for each process.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "interposer/inventory.h"
#include "shared/rules/rule.h"

namespace fabric::interposer {

// Whether a rule allows less than is wanted. If so, the rule has fired.
bool exceeds(rules::Key key, std::uint64_t wanted);

// The value, or less if a rule says so, which has then fired.
std::uint64_t limited(rules::Key key, std::uint64_t value);

// Whether the rules allow one more object, which pins that many bytes.
bool room_for(Object kind, std::uint64_t pinned);
bool room_to_pin(std::uint64_t bytes);

void apply_limits(ibv_device_attr& attr);

}  // namespace fabric::interposer
