// A node as a host of its own. Not on hca, where the nodes share one adapter and one address.
#pragma once

#include <net/if.h>

#include "interposer/process.h"
#include "shared/board/host_names.h"

namespace fabric::interposer {

inline bool is_own_host() { return current_run() != nullptr && run().node() != 0 && !on_hca(); }

// Good for the life of the process.
char* host_name_of(std::uint32_t node);

// For the answer to SIOCGIFCONF.
void hide_other_interfaces(ifconf& list);

}  // namespace fabric::interposer
