// What the provider was seen to return and deliver: the raw material of the coverage matrix.
#pragma once

#include <string>

#include "harness/abi.h"

namespace conformance {

// Names where a test's process writes its `seen` records. Without it, none is kept.
void send_observations_to(int fd);

// From now on a fault has been at work, so whatever is seen counts as provoked.
void mark_provoked();

// The group is a call or an enumeration.
void observe(const char* group, const std::string& value);
void observe_return(const char* call, DAT_RETURN status);
void observe_event(const DAT_EVENT& event);

}  // namespace conformance
