// The frames of a stack: which of them are the user's, and how they read. Pure.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace fabric::stacks {

struct Frame {
  std::string function;  // without its parameters; empty in a stripped program
  std::string file;      // empty without debug information
  int line = 0;
  std::string module;        // the path of the program or library
  std::uint64_t offset = 0;  // an inlined call has that of the frame around it

  bool operator==(const Frame&) const = default;
};

// Innermost first.
using Frames = std::vector<Frame>;

// Of libc and the other runtimes of languages and sanitizers.
bool is_runtime(const std::string& module);

// In a library of ours.
bool is_ours(const Frame& frame);

// Not in a library of ours, a runtime, a library of the system's, or a header of theirs.
bool is_users(const Frame& frame);

// The innermost that is the user's own; null if there is none.
const Frame* users_frame(std::span<const Frame> frames);

// Whether it is the stack of a thread that our provider, or a preloaded library, started.
bool is_our_thread(std::span<const Frame> frames);

// What is worth showing: the library call that the user's code is in, then that code and its
// callers. A thread that runs no code of the user's keeps all but our frames.
Frames essential_frames(std::span<const Frame> frames);

// "client.c:42", or without debug information "client+0x11f0".
std::string place_of(const Frame& frame);

// "send_all at client.c:42"; "ibv_get_cq_event" for a library's; "client+0x11f0" at the least.
std::string in_words(const Frame& frame);

// A line for each frame, without its newline: "#0 send_all at client.c:42".
std::vector<std::string> numbered_lines(std::span<const Frame> frames);

}  // namespace fabric::stacks
