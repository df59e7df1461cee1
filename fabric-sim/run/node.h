// One machine of a run: all that is needed to start a command on it.
#pragma once

#include <string>

#include "run/process.h"

namespace fabric::run {

struct Node {
  int number = 0;       // from 1
  std::string address;  // IPv4, of its first device
  std::string device;   // the verbs name of its first device

  // The back end's variables. The supervisor adds FABRIC_*, DAT_OVERRIDE and LD_PRELOAD.
  Environment environment;

  // Absolute paths of the back end's libraries, which are preloaded after the interposer.
  Words preloads;

  // When not empty, such as `podman exec -i NAME`, a command is started as
  // `LAUNCHER... env VARIABLE=VALUE... COMMAND...`, and the launcher gets none of the variables.
  Words launcher;
};

}  // namespace fabric::run
