// What --check has found, and how that reads.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "command/stacks/frame.h"

namespace fabric::check {

struct Place {
  std::string what;  // "posted", "registered", "freed"
  std::uint32_t node = 0;
  stacks::Frames stack;  // its essential frames
};

struct Finding {
  std::string kind;      // a name from shared/trace/misuse.h
  bool certain = false;  // an error, which fails the run; or else a risk
  std::uint32_t node = 0;
  std::uint32_t pid = 0;  // of the first process that did it
  std::string message;
  std::vector<Place> places;  // the one most at fault comes first
  std::string remedy;
};

std::size_t count_errors(std::span<const Finding> findings);

// "send-buffer-changed at client.c:42". It is the same from run to run.
std::string headline(const Finding& finding);

// What happened, each place with its stack, and the remedy. The lines have no newlines, and all but
// the first are indented.
std::vector<std::string> lines_of(const Finding& finding);

// For a run's summary: the lines of the first findings, and how many there are.
std::vector<std::string> summary_lines(std::span<const Finding> findings, std::size_t suppressed);

// The line of the user's that a place stands for; failing that, the library's. Empty if unknown.
std::string source_of(const Place& place);

}  // namespace fabric::check
