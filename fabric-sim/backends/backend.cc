// Chooses the back end that the options name.
#include "backends/backend.h"

#include "backends/sim.h"
#include "run/status.h"

namespace fabric::backends {

std::unique_ptr<Backend> make_backend(const run::Options& options) {
  if (options.backend == "sim" && options.image.empty()) return make_sim(options);
  throw run::Refusal("this build has only the sim back end, without containers");
}

Delegate find_delegate(const run::Options&) { return nullptr; }

}  // namespace fabric::backends
