// What a run with --out leaves behind, read back.
#pragma once

#include <string>
#include <vector>

#include "command/supervisor/outcome.h"
#include "shared/trace/record.h"

namespace fabric::sweep {

struct Recording {
  supervisor::Outcome outcome;
  std::vector<trace::Entry> entries;
  // For each entry, how many records it stands for. In a stretch of mere traffic, the successful
  // completions that are alike are kept as one, so a long run takes little memory.
  std::vector<std::size_t> counts;
  std::size_t damaged_lines = 0;
};

// The directory that the user means: itself, or the one that holds the file, which is a run's
// or one of `other_files`. Throws launch::Refusal.
std::string results_directory(const std::string& path, const launch::Words& other_files = {});

// Throws launch::Refusal if the directory holds no run of a version that we read.
Recording load_recording(const std::string& directory);

// The recorded options with other rules, and no files to write.
launch::Options with_faults(launch::Options options, launch::Words rules);

}  // namespace fabric::sweep
