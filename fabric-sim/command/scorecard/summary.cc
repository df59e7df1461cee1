// Counts and lays out; decides nothing.
#include "command/scorecard/summary.h"

#include <fmt/core.h>

#include <map>

#include "command/launch/words.h"

namespace fabric::scorecard {

std::string describe(const TestResult& test) {
  std::string text = fmt::format("{:<7} DAT {} {}{}\n", test.verdict, test.dat, test.name,
                                 test.tag.empty() ? "" : " (" + test.tag + ')');
  for (const std::string& line : launch::split(test.output, '\n')) {
    if (!line.empty()) text += fmt::format("        {}\n", line);
  }
  return text;
}

std::string score(const std::vector<TestResult>& tests) {
  std::string text;
  for (const std::string dat : {"1.2", "2.0"}) {
    for (const std::string tag : {"", "required", "optional", "our-choice"}) {
      std::map<std::string, int> count;
      for (const TestResult& test : tests) {
        if (test.dat == dat && (tag.empty() || test.tag == tag)) ++count[test.verdict], ++count[""];
      }
      if (count.empty()) continue;
      text += tag.empty() ? "DAT " + dat : "  " + tag;
      text += fmt::format(": {} of {} passed", count["passed"], count[""]);
      for (const char* verdict : {"failed", "crashed", "hung", "skipped"}) {
        if (count[verdict] > 0) text += fmt::format(", {} {}", count[verdict], verdict);
      }
      text += '\n';
    }
  }
  return text;
}

std::string describe(const Cell& cell) {
  return fmt::format("{:<12} {} {}{}{}\n", name_of(cell.coverage), cell.group, cell.value,
                     cell.reason.empty() ? "" : ": ", cell.reason);
}

std::string describe(const std::vector<Cell>& matrix, Detail detail) {
  std::string text;
  std::map<Coverage, int> counts;
  for (const Cell& cell : matrix) {
    ++counts[cell.coverage];
    if (detail == Detail::kEveryCell || cell.is_gap()) text += describe(cell);
  }
  text += fmt::format("Coverage matrix: {} cells", matrix.size());
  for (const auto& [coverage, count] : counts)
    text += fmt::format(", {} {}", count, name_of(coverage));
  return text + '\n';
}

}  // namespace fabric::scorecard
