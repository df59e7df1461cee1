// A sweep's trials, done or not, and the file sweep.json that records them.
#pragma once

#include <string>
#include <vector>

#include "command/sweep/diagnosis.h"

namespace fabric::sweep {

struct Trial {
  launch::Words rules;  // none in the one that shows what --check finds with no fault
  Symptom symptom;
  std::int64_t milliseconds = 0;
  std::optional<std::uint64_t> schedule;  // its own seed

  std::string name() const;
};

struct Sweep {
  std::string request;      // what was asked for, in a form that --resume can compare
  launch::Options options;  // of every trial, with the seed and the timeout that were settled on
  std::uint64_t points = 0;
  Usual usual;
  std::vector<Trial> trials;

  std::size_t count(Verdict verdict) const;
  launch::Options options_of(std::size_t trial) const;
};

// The trials that show one bug, in order, and the symptom of the first.
struct Finding {
  Symptom symptom;
  std::vector<std::size_t> trials;
};

// In the order of Verdict.
std::vector<Finding> findings_of(const Sweep& sweep);

// Where, beneath --out, the first trial of a finding is kept.
std::string kept_trial(const std::string& out, std::size_t trial);

// "12 passed, 30 handled, 1 crash"
std::string tally(const Sweep& sweep);

// Each finding with the command that repeats it, then the tally. `out` may be empty.
std::string summary(const Sweep& sweep, const std::string& out);

inline constexpr const char* kSweepFile = "sweep.json";

std::string to_json(const Sweep& sweep);
// Throws launch::Refusal if the text is not a sweep of a version that we read.
Sweep parse_sweep(const std::string& text);

}  // namespace fabric::sweep
