// --share-runs: one run for many tests. In an emulated guest, starting a run and its programs takes
// far longer than a test does. So a host stays on each node and forks the players, and a test's
// rules are added to the live run through the C API.
#pragma once

#include <string>

#include "harness/fabric.h"

namespace scenarios {

// As `fabric-sim run` has it.
inline constexpr int kRefused = 125;

struct Result {
  int status = 0;
  std::string output;
};

// Of a run's options, those that a shared run heeds. A recipe's are read from its file.
struct Faults {
  Options rules;
  std::string time_scale = "1";
};
Faults faults_in(const Options& options);

// In the original: has the current test played. There is one run for each time scale.
Result play_in_a_shared_run(const Options& options);

// In a host. Returns in each player that it forks, with the name of the test; and at last in the
// host itself, with no name.
std::string host_players();

// In node 1's player: has node 2's forked, and gives the socket to it.
int summon_partner();

}  // namespace scenarios
