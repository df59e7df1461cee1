// Tells one performer when the rules that happen once (rules::happens_once) begin and end.
//
//   for (;;) {
//     const auto seen = run.board().generation();
//     for (const Due& due : timed.take(Clock::now())) perform(due);
//     run.board().wait_for_change(seen, timed.next());
//   }
#pragma once

#include <vector>

#include "shared/board/run.h"

namespace fabric::board {

struct Due {
  enum class Edge : std::uint8_t { kBegins, kEnds };

  Firing firing;
  Edge edge;
  // The clock began it, so nothing has counted it: call Run::fire() once it has been carried out.
  // Otherwise Run::decide() did, in whichever process met the site that nth= or after= picks.
  bool timed;
};

// Not thread-safe. A rule ends when for= runs out, or it is released or removed.
class TimedRules {
 public:
  // Follows the rules of these actions that select the run's node; all of them for an onlooker.
  // Rules that are over before the first take() are passed over.
  TimedRules(const Run& run, rules::Set<rules::Action> actions) : run_(run), actions_(actions) {}

  // Each edge is given once, in order of time.
  std::vector<Due> take(Instant now);
  // When take() will have more, unless the generation moves first; else rules::kNever.
  Instant next() const { return next_; }

 private:
  struct Item {
    Firing firing;
    bool begun = false;
  };

  void collect_new_rules(Instant now);
  Instant beginning(const Item& item) const;

  const Run& run_;
  rules::Set<rules::Action> actions_;
  std::vector<Item> items_;
  std::vector<RuleId> unread_;
  RuleId seen_ = 0;
  bool first_take_ = true;
  Instant next_ = rules::kNever;
};

}  // namespace fabric::board
