// The processes of a run, as /proc shows them: found, watched and ended.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace fabric::launch {

// A root on this node hides itself and its descendants, except those with the run's environment.
inline constexpr int kSpared = -1;

struct Member {
  pid_t pid = 0;
  int node = 0;  // 0 for one that is on none, such as a container's launcher
  std::string name;
  bool ended = false;  // and not yet reaped
};

// The live processes that have the run's mark or its FABRIC_RUN, wherever they are in the process
// tree, and all that descend from those or from `roots`. Never the caller, nor a device's standby,
// which is not the user's and dies with its owner.
std::vector<Member> find_members(const std::string& directory,
                                 const std::vector<Member>& roots = {});
std::vector<Member> find_members_and_zombies(const std::string& directory,
                                             const std::vector<Member>& roots);

// A standby shares its owner's descriptors, and outlives it by a moment.
std::set<pid_t> find_standbys(const std::string& directory, int node);

// A child that has ended and is not yet reaped. Nothing if it is a standby.
std::optional<Member> identify_zombie(const std::string& directory, pid_t pid);

// A process that enters a run from outside says so. Until one has, a supervisor without children
// knows that its run is empty, and is spared the search.
void announce_visit(const std::string& directory);
bool was_visited(const std::string& directory);

// Kills them, and those that they fork meanwhile.
void kill_members(const std::string& directory, const std::vector<Member>& roots = {});

}  // namespace fabric::launch
