// The aftermath of GID_CHANGE: every GID but the first moves up one slot, so a program that keeps
// its old index names an empty one. librdmacm gets its index from the kernel and is unaffected.
#pragma once

#include <infiniband/verbs.h>

#include "shared/rules/rule.h"

namespace fabric::interposer {

void move_gids(rules::Set<rules::Device> devices);

// From the index that the program knows to the device's. False if that slot is now empty.
bool use_real_gid(ibv_ah_attr& address);
void use_shown_gid(ibv_ah_attr& address);

}  // namespace fabric::interposer
