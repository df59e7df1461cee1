// What this process shows to `fabric-sim stat`, and to the report of a timeout.
#pragma once

#include "shared/snapshot/publisher.h"

namespace fabric::interposer {

// Registers the sources, for the life of the process. Null, with a note, if that cannot be done.
snapshot::Publisher* publish_sources();

}  // namespace fabric::interposer
