// Gathers the records that the suite's programs print. conformance/dat/harness/main.cc lists them.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "command/scorecard/results.h"

namespace fabric::scorecard {

// The group and the value of a cell.
using Place = std::pair<std::string, std::string>;

struct Records {
  // Returns the test that this line completes, if it does.
  const TestResult* take(const std::string& line);

  std::vector<std::string> started;  // versions of DAT
  std::vector<std::string> ended;
  std::vector<std::string> absent;
  std::size_t announced = 0;  // tests
  std::vector<TestResult> tests;
  std::vector<Place> header_values;
  std::map<Place, Coverage> seen;
  std::string tag;   // of the next test
  std::string said;  // output that no test has claimed yet
};

}  // namespace fabric::scorecard
