// From what ibv_devinfo says of an adapter to the description of a sim device that is like it.
#pragma once

#include "command/launch/adapter.h"
#include "command/launch/devinfo.h"

namespace fabric::launch {

// What is left empty may be any. Of the ports that suit, the first active one is taken.
struct PortChoice {
  std::string device;
  std::string port;
};

// `changes` are words KEY=VALUE, which outrank the file. Throws std::invalid_argument.
AdapterChoice imitate(const std::vector<DevinfoDevice>& devices, const PortChoice& wanted,
                      const Words& changes);

}  // namespace fabric::launch
