// Everything that one --out directory has to tell: a run, a sweep, the conformance suite's results.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command/scorecard/results.h"
#include "command/sweep/recording.h"
#include "command/sweep/results.h"

namespace fabric::report {

struct KeptRun {
  sweep::Recording recording;
  std::string output;  // only sweeps and shrinks keep it
};

struct KeptFinding {
  sweep::Finding finding;
  std::optional<KeptRun> run;  // of its first trial, unless that has been removed
};

struct OutDirectory {
  std::string directory;
  std::optional<KeptRun> run;
  std::optional<sweep::Sweep> sweep;
  std::vector<KeptFinding> findings;
  std::optional<scorecard::Results> conformance;
};

// Throws launch::Refusal if there is none of the three, or a file is damaged.
OutDirectory load_out_directory(const std::string& path);

}  // namespace fabric::report
