// The polling calls of an extended CQ, which bypass the context's ops.
#pragma once

#include "interposer/verbs/objects.h"

namespace fabric::interposer {

// Replaces the CQ's functions with ours. The CQ must have a record for as long as it is used.
std::unique_ptr<ExtendedCq> wrap_extended_cq(ibv_cq_ex& raw);

}  // namespace fabric::interposer
