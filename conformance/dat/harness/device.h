// What the device beneath the provider is. The kernel is asked, and not the provider under test.
#pragma once

#include <string>

namespace conformance {

bool on_iwarp();
bool on_roce();

// Skips a test that iWARP cannot stage. `because` completes "on iWARP, ...".
void not_on_iwarp(const std::string& because);

}  // namespace conformance
