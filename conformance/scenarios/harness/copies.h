// Copies of this program inside a run: how they are started, and how one knows that it is one.
#pragma once

#include <sys/types.h>

#include <initializer_list>
#include <string>

#include "harness/fabric.h"

namespace scenarios {

enum class Role {
  kOriginal,
  kPlayer,  // plays one node's part of one test
  kHost,    // stays on a node of a shared run, and forks the players
};

struct Self {
  Role role = Role::kOriginal;
  int life = 0;         // on node 2, from 1
  bool shares = false;  // --share-runs, in the original; the run is shared, in a copy
};
inline Self self;

// Sets `self` and `common_options`.
void take_arguments(Options arguments);

// A file of the installation or the build that this program belongs to.
std::string installed(const std::string& path);

// As --gtest_filter has it.
std::string current_test();

// Starts `fabric-sim WORDS -- this program`, with `fd` as each of the streams named. A player
// plays the current test.
pid_t start_copy(Options words, Role role, int life, int fd, std::initializer_list<int> streams);

// Waits for the process, and gives its status as a shell would.
int exit_status(pid_t pid);

// For a system call: throws if it has failed.
int checked(long result, const char* call);

}  // namespace scenarios
