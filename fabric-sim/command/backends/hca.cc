#include "command/backends/hca.h"

#include <unistd.h>

#include <algorithm>

#include "command/backends/adapters.h"
#include "command/launch/files.h"
#include "command/launch/status.h"

namespace fabric::backends {
namespace {

std::optional<std::string> address_of(const std::string& adapter) {
  const std::vector<Address> addresses = host_addresses();
  for (const std::string& interface : active_interfaces(adapter)) {
    const auto found = std::ranges::find(addresses, interface, &Address::interface);
    if (found != addresses.end()) return found->ipv4;
  }
  return std::nullopt;
}

class Hca : public Backend {
 public:
  explicit Hca(const launch::Options& options) : nodes_(options.nodes), adapter_(options.device) {}

  std::vector<launch::Node> set_up(const std::string&) override {
    const std::string address = address_of(adapter_).value();
    std::vector<launch::Node> nodes;
    for (int number = 1; number <= nodes_; ++number) nodes.push_back({number, address, adapter_});
    return nodes;
  }

 private:
  int nodes_;
  std::string adapter_;
};

}  // namespace

Obstacles hca_obstacles(const std::string& adapter) {
  const launch::Words present = adapters();
  if (present.empty()) {
    return {{"the kernel has no RDMA device",
             "load the adapter's driver, or for Soft-RoCE: sudo rdma link add rxe0 type rxe netdev "
             "INTERFACE"}};
  }
  if (std::ranges::count(present, adapter) == 0) {
    return {{adapter.empty() ? "no device is named" : "there is no RDMA device '" + adapter + "'",
             "give --device one of: " + launch::join(present, " ")}};
  }

  Obstacles obstacles;
  const launch::Words files = device_files(adapter);
  if (files.size() < 2 || !std::ranges::all_of(files, launch::exists)) {
    obstacles.push_back(
        {"/dev/infiniband lacks the files for " + adapter,
         "sudo modprobe -a ib_uverbs rdma_ucm (for a container: --device /dev/infiniband)"});
  } else if (std::ranges::any_of(files, [](const std::string& file) {
               return ::access(file.c_str(), R_OK | W_OK) != 0;
             })) {
    obstacles.push_back(
        {"you may not open " + adapter, "sudo chmod a+rw " + launch::join(files, " ")});
  }
  const launch::Words interfaces = active_interfaces(adapter);
  if (interfaces.empty()) {
    obstacles.push_back(
        {adapter + " has no active port with a network interface",
         "sudo ip link set INTERFACE up (on InfiniBand, after: sudo modprobe ib_ipoib)"});
  } else if (!address_of(adapter)) {
    obstacles.push_back(
        {adapter + " has no IPv4 address", "sudo ip address add ADDRESS/24 dev " + interfaces[0]});
  }
  return obstacles;
}

std::unique_ptr<Backend> make_hca(const launch::Options& options) {
  refuse_if_any(hca_obstacles(options.device), "the hca back end");
  return std::make_unique<Hca>(options);
}

}  // namespace fabric::backends
