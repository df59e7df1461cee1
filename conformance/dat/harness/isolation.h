// Runs each test in a process of its own, so that a crash or a hang is one result among the rest.
#pragma once

#include <string>

namespace conformance {

// Makes this process end at its first failed check, or at a skip.
void end_at_first_failure();

enum class Verdict { kPassed, kFailed, kCrashed, kHung, kSkipped };
const char* name_of(Verdict verdict);

struct Outcome {
  Verdict verdict = Verdict::kPassed;
  std::string output;        // all that the test and the provider printed
  std::string observations;  // `seen` records
};

// The caller must have one thread, and must never have opened an IA.
Outcome run_isolated(const std::string& test);

}  // namespace conformance
