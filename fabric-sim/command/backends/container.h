// --image: each node of another back end in a container of its own, under podman or Docker.
#pragma once

#include "command/backends/backend.h"
#include "command/backends/obstacle.h"

namespace fabric::backends {

// The engines that might be used: $FABRIC_ENGINE, or else those of podman and docker installed.
launch::Words container_engines();

// Why the engine does not answer, if it does not.
Obstacles engine_obstacles(const std::string& engine);

// Throws launch::Refusal if no engine has the image. Nothing is ever pulled.
std::unique_ptr<Backend> in_containers(std::unique_ptr<Backend> inner, const std::string& image);

// A NAME=VALUE with which a run inside the guest uses the host's copy of the image where it lies,
// which takes seconds where loading it takes minutes. Throws launch::Refusal if podman lacks it.
std::string lend_images(const std::string& image);

}  // namespace fabric::backends
