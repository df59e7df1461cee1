// The stacks of processes that are alive, read as a debugger would.
#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <vector>

namespace fabric::stacks {

struct LiveThread {
  pid_t pid = 0;
  pid_t id = 0;         // both as we see them, whatever its namespace
  std::string stack;    // as shared/trace/stack.h has it; its modules are under /proc/PID/root
  std::string refusal;  // if there is no stack, why: "a debugger has it"
};

// Of each thread, all at one moment. It needs no privilege for our own descendants, unless Yama's
// ptrace_scope is above 1.
//
// The processes that could be read are left stopped, until SIGCONT. To halt a thread can make its
// call fail with EINTR, and a program that went on might end in a way that it would not have.
std::vector<LiveThread> stacks_of(std::span<const pid_t> processes);

}  // namespace fabric::stacks
