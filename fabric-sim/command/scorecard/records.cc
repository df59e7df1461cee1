// One line at a time, so that failures can be shown while the suite runs.
#include "command/scorecard/records.h"

#include <algorithm>

#include "command/launch/words.h"

namespace fabric::scorecard {

const TestResult* Records::take(const std::string& line) {
  const std::vector<std::string> fields = launch::split(line, '\t');
  const auto is = [&](const char* kind, size_t count) {
    return fields.size() == count && fields[0] == kind;
  };

  if (is("test", 4) && !started.empty()) {
    return &tests.emplace_back(TestResult{started.back(), fields[1], fields[2],
                                          std::stoi(fields[3]), std::exchange(said, {}), tag});
  }
  if (is("seen", 4)) {
    Coverage& best = seen.try_emplace({fields[1], fields[2]}, Coverage::kEmpty).first->second;
    best = std::min(best, coverage_named(fields[3]));
  } else if (is("tag", 2)) {
    tag = fields[1];
  } else if (is("value", 3)) {
    header_values.emplace_back(fields[1], fields[2]);
  } else if (is("suite", 3)) {
    started.push_back(fields[1]);
    announced += std::stoul(fields[2]);
  } else if (is("end", 2)) {
    ended.push_back(fields[1]);
  } else if (is("absent", 2)) {
    absent.push_back(fields[1]);
  } else {
    said.append(line, line.starts_with("said\t") ? 5 : 0).append("\n");
  }
  return nullptr;
}

}  // namespace fabric::scorecard
