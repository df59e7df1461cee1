// The processes of a run, as /proc shows them: found, watched and ended.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace fabric::launch {

// A root on this node hides itself and its descendants, except those with the run's environment.
inline constexpr int kSpared = -1;

struct Member {
  pid_t pid = 0;
  int node = 0;  // 0 for one that is on none, such as a container's launcher
};

// The live processes that started with FABRIC_RUN=directory, wherever they are in the process tree,
// and all that descend from those or from `roots`. Never the caller, nor a device's standby, which
// is not the user's and dies with its owner.
std::vector<Member> find_members(const std::string& directory,
                                 const std::vector<Member>& roots = {});

// A process that enters a run from outside says so. Until one has, a supervisor without children
// knows that its run is empty, and is spared the search.
void announce_visit(const std::string& directory);
bool was_visited(const std::string& directory);

// Whether any thread of the process is running or wants to.
bool is_busy(pid_t pid);

// Kills them, and those that they fork meanwhile.
void kill_members(const std::string& directory, const std::vector<Member>& roots = {});

}  // namespace fabric::launch
