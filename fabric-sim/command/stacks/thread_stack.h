// Where a thread of a run was when it crashed or the time ran out, and how such stacks read. Pure.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "command/stacks/frame.h"

namespace fabric::stacks {

struct ThreadStack {
  int node = 0;
  int pid = 0;  // as the process itself knows it
  int thread = 0;
  std::string program;
  std::string state;    // "waiting", "running", "stopped", or the signal that it crashed with
  std::string call;     // that it waits in: "ibv_get_cq_event", or else the system call
  std::string awaited;  // "a completion channel"
  Frames frames;        // the essential ones
  std::string refusal;  // if it has no frames, why

  bool crashed() const { return state.starts_with("SIG"); }
  // It runs, or sleeps for a time. So another look might find it elsewhere.
  bool is_polling() const { return state == "running" || call == "nanosleep"; }
  // As a shell does while its command runs.
  bool awaits_child() const { return call == "waitpid"; }
  bool is_in_rdma_call() const;
  // It runs only a library's code, as a progress thread does.
  bool is_a_librarys() const;
};

// "waits in ibv_get_cq_event on a completion channel", "is running", "got SIGSEGV"
std::string activity_of(const ThreadStack& thread);

// Threads that are alike are told of once, and those that matter most come first. The short form
// has only the first of them, and neither a library's threads nor a waiting shell. The lines have
// no newlines.
enum class Length { kShort, kFull };
std::vector<std::string> stack_lines(std::span<const ThreadStack> threads, Length length);

}  // namespace fabric::stacks
