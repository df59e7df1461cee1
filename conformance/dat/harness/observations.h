// What the provider was seen to return and deliver: the raw material of the coverage matrix.
#pragma once

#include <string>

#include "harness/abi.h"

namespace conformance {

// Names where a test's process writes its `seen` records. Without it, none is kept.
void send_observations_to(int fd);

// From the most real to the least: no fault, a packet or message lost on the link, and anything
// else that a test brings about beneath the provider.
enum class Origin { kNatural, kLink, kForged };

// From now on such a fault has been at work. What is seen is put down to the least real so far.
void mark_provoked(Origin origin = Origin::kForged);

// The group is a call or an enumeration.
void observe(const char* group, const std::string& value);
void observe_return(const char* call, DAT_RETURN status);
void observe_event(const DAT_EVENT& event);

}  // namespace conformance
