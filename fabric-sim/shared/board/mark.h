// The mark by which a process is known to belong to a node of a run.
//
// It is the soft value of RLIMIT_LOCKS, which Linux keeps for each process and has long ceased to
// enforce. Unlike an environment, a process group or a place in the process tree, it survives a new
// title, `env -i` and becoming a daemon. Where the hard limit is finite, there is no mark.
#pragma once

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <functional>
#include <string_view>

namespace fabric::board {

inline constexpr rlim64_t kNodeBitsOfMark = 0xff;

// Set for the one exec by which fabric-sim puts a process on a node. No other changes its node.
inline constexpr const char* kPlacedVariable = "FABRIC_PLACED";

// Large, so that it is no limit that anybody set, and positive, so that a shell can print it.
inline rlim64_t mark_of_run(std::string_view directory) {
  const rlim64_t hash = std::hash<std::string_view>()(directory);
  return (hash >> 2 | rlim64_t{1} << 62) & ~kNodeBitsOfMark;
}

// Marks the calling process as FABRIC_RUN and FABRIC_NODE say. Returns the node; 0 outside a run.
inline int mark_from_environment() {
  const char* const directory = std::getenv("FABRIC_RUN");
  const char* const node = std::getenv("FABRIC_NODE");
  if (directory == nullptr || node == nullptr) return 0;
  const rlim64_t number = std::strtoul(node, nullptr, 10) & kNodeBitsOfMark;
  const rlimit64 mark{mark_of_run(directory) | number, RLIM64_INFINITY};
  rlimit64 old{};
  // The bare system call, since the device library stands in for libc's.
  if (::syscall(SYS_prlimit64, 0, RLIMIT_LOCKS, nullptr, &old) == 0 &&
      old.rlim_max == RLIM64_INFINITY) {
    ::syscall(SYS_prlimit64, 0, RLIMIT_LOCKS, &mark, nullptr);
  }
  return static_cast<int>(number);
}

// The node of that run which the process is marked with; 0 if there is none.
inline int marked_node(pid_t pid, std::string_view directory) {
  rlimit64 mark{};
  ::syscall(SYS_prlimit64, pid, RLIMIT_LOCKS, nullptr, &mark);
  const bool ours = (mark.rlim_cur & ~kNodeBitsOfMark) == mark_of_run(directory);
  return ours ? static_cast<int>(mark.rlim_cur & kNodeBitsOfMark) : 0;
}

}  // namespace fabric::board
