// The kernel's RDMA devices and the host's addresses, as sysfs and getifaddrs show them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command/launch/words.h"

namespace fabric::backends {

struct Address {
  std::string interface;
  std::string ipv4;
};
std::vector<Address> host_addresses();

// Their verbs names.
launch::Words adapters();

// The files in /dev that a program opens to use the adapter.
launch::Words device_files(const std::string& adapter);

// The network interfaces of the adapter's active ports: Ethernet for RoCE and iWARP, else IPoIB.
launch::Words active_interfaces(const std::string& adapter);

}  // namespace fabric::backends
