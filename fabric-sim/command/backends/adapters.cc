#include "command/backends/adapters.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <ifaddrs.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/error.h"
#include "command/launch/files.h"

namespace fabric::backends {
namespace {

constexpr const char* kAdapterClass = "/sys/class/infiniband";

std::string sysfs_value(const launch::Words& path) {
  return launch::replace_all(launch::try_read_file(launch::join(path, "/")).value_or(""), "\n", "");
}

}  // namespace

std::vector<Address> host_addresses() {
  ifaddrs* first = nullptr;
  checked(::getifaddrs(&first), "cannot list the host's addresses");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, ::freeifaddrs);
  std::vector<Address> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET) continue;
    const in_addr ipv4 = reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr;
    addresses.push_back({entry->ifa_name, ::inet_ntoa(ipv4)});
  }
  return addresses;
}

launch::Words adapters() { return launch::list_directory(kAdapterClass); }

launch::Words device_files(const std::string& adapter) {
  constexpr const char* kVerbsClass = "/sys/class/infiniband_verbs";
  launch::Words files{"/dev/infiniband/rdma_cm"};
  for (const std::string& name : launch::list_directory(kVerbsClass)) {
    if (sysfs_value({kVerbsClass, name, "ibdev"}) == adapter)
      files.push_back("/dev/infiniband/" + name);
  }
  return files;
}

launch::Words active_interfaces(const std::string& adapter) {
  const std::string ports = fmt::format("{}/{}/ports", kAdapterClass, adapter);
  const std::string siblings = fmt::format("{}/{}/device/net", kAdapterClass, adapter);
  launch::Words interfaces;
  const auto add = [&](const std::string& name) {
    if (!name.empty() && std::ranges::count(interfaces, name) == 0) interfaces.push_back(name);
  };
  for (const std::string& port : launch::list_directory(ports)) {
    if (!sysfs_value({ports, port, "state"}).ends_with(" ACTIVE")) continue;
    const std::string by_gid = fmt::format("{}/{}/gid_attrs/ndevs", ports, port);
    for (const std::string& index : launch::list_directory(by_gid))
      add(sysfs_value({by_gid, index}));
    for (const std::string& name : launch::list_directory(siblings)) {
      const std::string from_zero = sysfs_value({siblings, name, "dev_port"});
      if (std::atoi(from_zero.c_str()) + 1 == std::atoi(port.c_str())) add(name);
    }
  }
  return interfaces;
}

}  // namespace fabric::backends
