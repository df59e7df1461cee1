// Gives a back end's nodes what every node has: the FABRIC_ variables, a dat.conf, the interposer.
#pragma once

#include <string>
#include <vector>

#include "command/launch/node.h"
#include "command/launch/options.h"

namespace fabric::supervisor {

// Completes the nodes, and writes their files into the run's directory.
void equip_nodes(std::vector<launch::Node>& nodes, const launch::Options& options,
                 const std::string& directory);

}  // namespace fabric::supervisor
