// Everything that one --out directory has to tell: a run, a sweep, the conformance suite's results.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "conformance/results.h"
#include "explore/recording.h"
#include "explore/results.h"

namespace fabric::report {

struct KeptRun {
  explore::Recording recording;
  std::string output;  // only sweeps and shrinks keep it
};

struct KeptFinding {
  explore::Finding finding;
  std::optional<KeptRun> run;  // of its first trial, unless that has been removed
};

struct Dossier {
  std::string directory;
  std::optional<KeptRun> run;
  std::optional<explore::Sweep> sweep;
  std::vector<KeptFinding> findings;
  std::optional<conformance::Results> conformance;
};

// Throws run::Refusal if there is none of the three, or a file is damaged.
Dossier load_dossier(const std::string& path);

}  // namespace fabric::report
