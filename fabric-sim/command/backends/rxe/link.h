// Keeps the filter and netem in step with the board's rules, and the board with their counters.
#pragma once

#include <vector>

#include "command/backends/rxe/filter.h"
#include "command/backends/rxe/lanes.h"
#include "shared/board/run.h"

namespace fabric::backends::rxe {

class Link {
 public:
  explicit Link(std::vector<int> interfaces);

  // Takes up the rules that are new, and lets go of those removed.
  void follow_rules(const board::Run& run);

  void cut(int node, bool cut) const { filter_.set_cut(node, cut); }

  bool has_rules() const { return !rules_.empty(); }

  // Whether the filter has counted anything that report() has not.
  bool has_news() const;

  // Brings the counters of the rules and the nodes up to date.
  void report(const board::Run& run);

 private:
  struct Tracked : FilterRule {
    Filter::Tally reported;
    std::uint64_t lanes_before = 0;  // what its lanes had counted when it came
  };

  void take_up(board::RuleId id, const rules::Rule& rule, const board::Run& run);
  void install(const std::vector<FilterRule>& rules);

  Lanes lanes_;
  Filter filter_;
  std::vector<Tracked> rules_;
  board::RuleId seen_ = 0;
};

}  // namespace fabric::backends::rxe
