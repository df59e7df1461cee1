// Counts and lays out; decides nothing.
#include "command/scorecard/summary.h"

#include <fmt/core.h>

#include <map>

#include "command/launch/words.h"

namespace fabric::scorecard {

std::string describe(const TestResult& test) {
  std::string text = fmt::format("{:<7} DAT {} {}\n", test.verdict, test.dat, test.name);
  for (const std::string& line : launch::split(test.output, '\n')) {
    if (!line.empty()) text += fmt::format("        {}\n", line);
  }
  return text;
}

std::string score(const std::vector<TestResult>& tests) {
  std::map<std::string, std::map<std::string, int>> counts;
  for (const TestResult& test : tests) {
    ++counts[test.dat][test.verdict];
    ++counts[test.dat]["all"];
  }
  std::string text;
  for (auto& [dat, count] : counts) {
    text += fmt::format("DAT {}: {} of {} passed", dat, count["passed"], count["all"]);
    for (const char* verdict : {"failed", "crashed", "hung", "skipped"}) {
      if (count[verdict] > 0) text += fmt::format(", {} {}", count[verdict], verdict);
    }
    text += '\n';
  }
  return text;
}

std::string describe(const std::vector<Cell>& matrix, Detail detail) {
  std::string text;
  std::map<Coverage, int> counts;
  for (const Cell& cell : matrix) {
    ++counts[cell.coverage];
    if (detail == Detail::kEveryCell || (detail == Detail::kGaps && cell.is_gap())) {
      text += fmt::format("{:<12} {} {}{}{}\n", name_of(cell.coverage), cell.group, cell.value,
                          cell.reason.empty() ? "" : ": ", cell.reason);
    }
  }
  text += fmt::format("Coverage matrix: {} cells", matrix.size());
  for (const auto& [coverage, count] : counts)
    text += fmt::format(", {} {}", count, name_of(coverage));
  return text + '\n';
}

}  // namespace fabric::scorecard
