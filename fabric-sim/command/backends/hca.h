// The hca back end: the interposer over an adapter that is already there. It changes nothing on the
// host, and every node uses that one adapter and its address.
#pragma once

#include "command/backends/backend.h"
#include "command/backends/obstacle.h"

namespace fabric::backends {

Obstacles hca_obstacles(const std::string& adapter);

std::unique_ptr<Backend> make_hca(const launch::Options& options);

}  // namespace fabric::backends
