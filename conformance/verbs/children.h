// Child processes, for the tests that need a peer which can be stopped or killed.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include "bench.h"

namespace verbs_suite {

// The child exits with 0 if the body returns true.
inline pid_t fork_to(const std::function<bool()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child != 0) return child;
  alarm(2 * kPatience / std::chrono::seconds(1));  // Ends a child that hangs.
  try {
    _exit(body() ? 0 : 1);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "in the child: %s\n", error.what());
    _exit(1);
  }
}

inline int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

}  // namespace verbs_suite
