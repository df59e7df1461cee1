// What the supervisor process does between the start of a run and its end.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "command/launch/process.h"
#include "command/supervisor/exact.h"
#include "command/supervisor/outcome.h"
#include "command/supervisor/plan.h"
#include "command/supervisor/signals.h"

namespace fabric::supervisor {

// What the supervisor is given by the Run that forked it.
struct Post {
  std::string directory;
  launch::Streams streams;
  std::optional<pid_t> foreground;  // the process group that CMD joins, to share its terminal
  int channel = -1;
  Signals& signals;
  const SchedulerProcess* scheduler = nullptr;  // with --exact
};

// Sets the nodes up, starts the roles, and waits for the run to end. On return or throw,
// no process of the run is left.
void supervise(const Plan& plan, const Post& post, Outcome& outcome);

// The same, for a back end that carries the whole run out elsewhere.
void delegate(const Plan& plan, const Post& post, Outcome& outcome);

}  // namespace fabric::supervisor
