// Chooses the back end that the options name.
#include "backends/backend.h"

#include <fmt/core.h>

#include "backends/container.h"
#include "backends/hca.h"
#include "backends/rxe/network.h"
#include "backends/rxe/rxe.h"
#include "backends/sim.h"
#include "backends/vm/vm.h"
#include "run/status.h"

namespace fabric::backends {
namespace {

void check_options(const run::Options& options) {
  const run::Options usual;
  if (options.backend != "hca" && !options.device.empty()) {
    throw run::Refusal("--device is for --backend hca");
  }
  if (options.backend == "sim") return;
  for (const auto& [flag, given] : {std::pair{"--profile", options.profile != usual.profile},
                                    {"--devices", options.devices != usual.devices},
                                    {"--pcap", !options.pcap.empty()}}) {
    if (given)
      throw run::Refusal(fmt::format("{} is for --backend sim, not {}", flag, options.backend));
  }
  if (options.backend != "hca" && options.nodes > rxe::kMostNodes) {
    throw run::Refusal(
        fmt::format("--nodes: the {} back end has room for {}", options.backend, rxe::kMostNodes));
  }
}

}  // namespace

std::unique_ptr<Backend> make_backend(const run::Options& options) {
  check_options(options);
  std::unique_ptr<Backend> backend = options.backend == "rxe"   ? rxe::make_backend(options)
                                     : options.backend == "hca" ? make_hca(options)
                                                                : make_sim(options);
  if (options.image.empty()) return backend;
  return in_containers(std::move(backend), options.image);
}

Delegate find_delegate(const run::Options& options) {
  if (options.backend != "vm") return nullptr;
  check_options(options);
  refuse_if_any(vm::obstacles(), "the vm back end");
  return vm::run_in_guest;
}

}  // namespace fabric::backends
