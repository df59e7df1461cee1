// Reads the catalogue, and fills each cell from the records.
#include "command/scorecard/matrix.h"

#include <fnmatch.h>

#include <algorithm>
#include <sstream>

#include "command/launch/status.h"
#include "command/launch/words.h"

namespace fabric::scorecard {
namespace {

class Matrix {
 public:
  // Keeps the cells of a group together, in the order of their first mention.
  Cell& at(const Place& place, Coverage if_new = Coverage::kEmpty) {
    auto after = cells_.end();
    for (auto cell = cells_.begin(); cell != cells_.end(); ++cell) {
      if (cell->group != place.first) continue;
      if (cell->value == place.second) return *cell;
      after = cell + 1;
    }
    return *cells_.insert(after, {place.first, place.second, if_new});
  }

  // The pattern is a value of an enumeration, or CALL/TYPE. Returns whether any cell matched.
  bool excuse(const std::string& pattern, const std::string& reason) {
    bool matched = false;
    for (Cell& cell : cells_) {
      const std::string name =
          cell.group.starts_with("dat_") ? cell.group + '/' + cell.value : cell.value;
      if (fnmatch(pattern.c_str(), name.c_str(), FNM_PATHNAME) != 0) continue;
      cell.coverage = Coverage::kUnreachable;
      cell.reason = reason;
      matched = true;
    }
    return matched;
  }

  std::vector<Cell> cells() && { return std::move(cells_); }

 private:
  std::vector<Cell> cells_;
};

void read_catalogue_line(const std::string& line, std::string& reason, Matrix& matrix) {
  std::istringstream words(line);
  std::string word;
  if (!(words >> word) || word.starts_with('#')) return;
  if (word == "unreachable:") {
    std::getline(words >> std::ws, reason);
  } else if (line.starts_with("dat_")) {
    matrix.at({word, "DAT_SUCCESS"});
    for (std::string type; words >> type;) matrix.at({word, "DAT_" + type});
  } else {
    do {
      if (reason.empty() || !matrix.excuse(word, reason)) {
        throw launch::Refusal("the matrix's catalogue has '" + word +
                              "', which is no cell, or has no reason");
      }
    } while (words >> word);
  }
}

}  // namespace

std::vector<Cell> build_matrix(const std::string& catalogue, const Records& records) {
  Matrix matrix;
  for (const Place& place : records.header_values) matrix.at(place);
  std::string reason;
  for (const std::string& line : launch::split(catalogue, '\n'))
    read_catalogue_line(line, reason, matrix);
  for (const auto& [place, coverage] : records.seen) {
    Cell& cell = matrix.at(place, Coverage::kUnlisted);
    if (cell.coverage == Coverage::kEmpty) cell.coverage = coverage;
    if (cell.coverage == Coverage::kUnreachable) cell.coverage = Coverage::kContradicted;
  }
  return std::move(matrix).cells();
}

}  // namespace fabric::scorecard
