// The vm back end: the whole run happens on the rxe back end, inside a QEMU guest.
#pragma once

#include "command/backends/backend.h"
#include "command/backends/obstacle.h"

namespace fabric::backends::vm {

Obstacles obstacles();

// A Delegate.
int run_in_guest(const Delegation& delegation);

}  // namespace fabric::backends::vm
