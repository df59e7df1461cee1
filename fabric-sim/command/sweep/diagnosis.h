// What is wrong with a run beyond the way that it ended, judged against runs with no fault. Pure.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "command/sweep/symptom.h"

namespace fabric::sweep {

// How many objects were never freed, by node and kind.
using Leaks = std::map<std::pair<std::uint32_t, std::string>, std::int64_t>;

// What the program does even with no fault, and so is no fault's doing.
struct Usual {
  Leaks leaks;
  std::set<std::string> misuses;  // by their headlines
  // Where the servers' threads are before a client has come, and after it has gone. Absent if the
  // servers are not looked at.
  std::optional<std::set<std::string>> idle;
};

Usual usual_in(const Recording& clean);

// Whether any role is there to serve the others, and may outlive them.
bool has_servers(const launch::Options& options);

// Adds to `usual.idle` where a run with --linger left its servers.
void learn_idle_places(const Recording& recording, Usual& usual);

// A process that exits with an error has usually given up on tidying, and may do so.
enum class LeaksOf { kSucceeding, kAll };

// The ending if that is a finding. Else misuse, a stuck server or a leak; else the ending.
Symptom diagnose(const Recording& recording, const Usual& usual, LeaksOf leaks);

}  // namespace fabric::sweep
