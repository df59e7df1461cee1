// The rxe back end: kernel Soft-RoCE, one device a node, with netem on the link between them.
#pragma once

#include "backends/backend.h"
#include "backends/obstacle.h"

namespace fabric::backends::rxe {

Obstacles obstacles();

std::unique_ptr<Backend> make_backend(const run::Options& options);

}  // namespace fabric::backends::rxe
