// Finds the device port that a dat.conf entry's IA parameters mean.
#pragma once

#include <string>

#include "verbs/cm.h"

namespace daplrxe::verbs {

struct Location {
  Port port;
  Address address;
};

// Thrown when the parameters name nothing usable.
struct NotFound {
  std::string reason;
};

// `parameters` is an interface, a device, an address or a host name, and then perhaps a port
// number, which matters only after a device. Empty parameters mean the first active port.
Location locate(const std::string& parameters);

}  // namespace daplrxe::verbs
