// What a back end does for a run. The supervisor does everything that is the same on all of them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "command/launch/node.h"
#include "command/launch/options.h"

namespace fabric::board {
class Run;
}

namespace fabric::backends {

// The calls come from one thread, in the order declared. The destructor undoes set_up(), however
// far that got; it runs after the last process of the run has gone, even if the command itself was
// killed. Errors are exceptions, whose message the user reads.
class Backend {
 public:
  virtual ~Backend() = default;

  // Makes the nodes, in order. `directory` is $FABRIC_RUN, and has no board yet.
  virtual std::vector<launch::Node> set_up(const std::string& directory) = 0;

  // Brings the fabric in line with the board's rules. Called before the server starts, when CMD
  // starts, whenever the rules change, before a node that crashes is killed, and at the instant
  // that the last call returned.
  virtual std::optional<Instant> update(const board::Run&, Instant /*now*/) { return std::nullopt; }

  // Where we see the directory `/` of the nodes, while they last. Empty if it is our own.
  virtual std::string root() { return {}; }

  // Adds to the board's counters what fired out of its sight. Returns remarks for the summary.
  virtual std::vector<std::string> finish(const board::Run&) { return {}; }
};

// The back end that the options name, in containers if they name an image. Changes nothing yet.
// Throws launch::Refusal if it is not available, or if the options do not suit it.
std::unique_ptr<Backend> make_backend(const launch::Options& options);

// For a back end that takes over a whole run, as vm does: runs `fabric-sim ARGUMENTS...` there on
// these streams, and returns its exit status. `arguments` are those of the same run on the rxe back
// end; `options` have been checked, and their `out` is an existing directory which that run must be
// able to write. `stop` becomes readable when the run must be abandoned.
struct Delegation {
  const launch::Options& options;
  launch::Words arguments;
  std::string directory;  // private scratch space, removed afterwards
  launch::Streams streams;
  int stop = -1;
};
using Delegate = int (*)(const Delegation&);

// Null for the back ends that run here.
Delegate find_delegate(const launch::Options& options);

}  // namespace fabric::backends
