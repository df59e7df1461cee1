// The asking side of snapshots: every source of a run, gathered from the board and its processes.
#pragma once

#include <string>
#include <vector>

#include "shared/board/run.h"
#include "shared/snapshot/table.h"

namespace fabric::snapshot {

inline constexpr Duration kUsualPatience = std::chrono::seconds(5);

struct Survey {
  std::vector<Table> tables;      // the built-in ones first, even if they are empty
  std::vector<std::string> gaps;  // in words, each part that is missing

  // Null if there is no such source.
  const Table* find(std::string_view name) const;
};

// Given a name, it may leave other sources empty. Waits so long for processes to answer.
Survey survey(const board::Run& run, Duration timeout, std::string_view name = {});

}  // namespace fabric::snapshot
