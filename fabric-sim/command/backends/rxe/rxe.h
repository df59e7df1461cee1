// The rxe back end: kernel Soft-RoCE, one device a node, with netem on the link between them.
#pragma once

#include "command/backends/backend.h"
#include "command/backends/obstacle.h"

namespace fabric::backends::rxe {

Obstacles obstacles();

std::unique_ptr<Backend> make_backend(const launch::Options& options);

}  // namespace fabric::backends::rxe
