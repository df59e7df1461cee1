// What a run of the DAT conformance suite found, and the file conformance.json that records it.
#pragma once

#include <string>
#include <vector>

namespace fabric::scorecard {

struct TestResult {
  std::string dat;      // "1.2" or "2.0"
  std::string name;     // Topic.Behaviour
  std::string verdict;  // passed, failed, crashed, hung or skipped
  int milliseconds = 0;
  std::string output;  // unless it passed
  std::string tag;     // required, optional or our-choice; empty in a file of version 1

  bool is_failure() const { return verdict != "passed" && verdict != "skipped"; }
  bool operator==(const TestResult&) const = default;
};

enum class Coverage {
  kNatural,       // seen with no fault at work
  kLink,          // seen only after a real loss on the link
  kForged,        // seen only after a forged call, completion or event beneath the provider
  kProvoked,      // one of those two, in a file of version 1
  kUnreachable,   // not seen, for the reason given
  kEmpty,         // not seen, and nothing says why
  kContradicted,  // said to be unreachable, yet seen
  kUnlisted,      // seen, though neither the catalogue nor the headers have it
};
const char* name_of(Coverage coverage);
// Throws launch::Refusal.
Coverage coverage_named(const std::string& name);

struct Cell {
  std::string group;  // a call, such as dat_pz_free, or an enumeration, such as DAT_EVENT_NUMBER
  std::string value;  // a return type of that call, or a member of that enumeration
  Coverage coverage = Coverage::kEmpty;
  std::string reason;  // why it is said to be unreachable

  bool is_gap() const { return coverage >= Coverage::kEmpty; }
  bool operator==(const Cell&) const = default;
};

struct Results {
  std::string ia;
  std::string backend;
  std::string profile;
  bool lenient = false;
  std::vector<TestResult> tests;
  std::vector<Cell> matrix;  // the cells of a group are next to each other
  std::string adapter = "roce";

  bool operator==(const Results&) const = default;
};

inline constexpr const char* kResultsFile = "conformance.json";

std::string to_json(const Results& results);
// Throws launch::Refusal if the text is not results of a version that we read.
Results parse_results(const std::string& json);

}  // namespace fabric::scorecard
