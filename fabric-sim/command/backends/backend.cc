// Chooses the back end that the options name.
#include "command/backends/backend.h"

#include <fmt/core.h>

#include "command/backends/container.h"
#include "command/backends/hca.h"
#include "command/backends/rxe/network.h"
#include "command/backends/rxe/rxe.h"
#include "command/backends/sim.h"
#include "command/backends/vm/vm.h"
#include "command/launch/status.h"

namespace fabric::backends {
namespace {

void check_options(const launch::Options& options) {
  const launch::Options usual;
  if (options.backend != "hca" && !options.device.empty()) {
    throw launch::Refusal("--device is for --backend hca");
  }
  if (options.backend == "sim") return;
  for (const auto& [flag, given] :
       {std::pair{"--profile", options.profile != usual.profile},
        {"--adapter", options.adapter.description != usual.adapter.description},
        {"--devices", options.devices != usual.devices},
        {"--pcap", !options.pcap.empty()}}) {
    if (given)
      throw launch::Refusal(fmt::format("{} is for --backend sim, not {}", flag, options.backend));
  }
  if (options.backend != "hca" && options.nodes > rxe::kMostNodes) {
    throw launch::Refusal(
        fmt::format("--nodes: the {} back end has room for {}", options.backend, rxe::kMostNodes));
  }
}

}  // namespace

std::unique_ptr<Backend> make_backend(const launch::Options& options) {
  check_options(options);
  std::unique_ptr<Backend> backend = options.backend == "rxe"   ? rxe::make_backend(options)
                                     : options.backend == "hca" ? make_hca(options)
                                                                : make_sim(options);
  if (options.image.empty()) return backend;
  return in_containers(std::move(backend), options.image);
}

Delegate find_delegate(const launch::Options& options) {
  if (options.backend != "vm") return nullptr;
  check_options(options);
  refuse_if_any(vm::obstacles(), "the vm back end");
  return vm::run_in_guest;
}

}  // namespace fabric::backends
