#include "shared/board/timed_rules.h"

#include <algorithm>

namespace fabric::board {

void TimedRules::collect_new_rules(Instant now) {
  RuleTable& rules = run_.board().rules();
  while (seen_ < rules.size()) unread_.push_back(++seen_);
  // A slot may be taken and not yet written, perhaps for ever if its writer died.
  std::erase_if(unread_, [&](RuleId id) {
    const RuleSlot* const slot = rules.find(id);
    if (slot == nullptr) return false;
    const rules::Rule& rule = slot->rule;
    const Firing firing{id, &rule};
    const bool mine = actions_.has(rule.action) && rules::happens_once(rule) &&
                      (run_.node() == 0 || rule.where.node.has(run_.node()));
    if (mine && !(first_take_ && run_.holds_until(firing) <= now)) items_.push_back({firing});
    return true;
  });
  first_take_ = false;
}

Instant TimedRules::beginning(const Item& item) const {
  Board& board = run_.board();
  const RuleSlot& slot = *board.rules().find(item.firing.id);
  // A rule that was removed still reaches those who are late to see that it happened.
  if (rules::waits_for_a_match(slot.rule) || !slot.live()) return slot.first_fired;
  return std::max(board.window(slot).opens, board.command_started());
}

std::vector<Due> TimedRules::take(Instant now) {
  collect_new_rules(now);
  std::vector<std::pair<Instant, Due>> edges;
  next_ = rules::kNever;
  std::erase_if(items_, [&](Item& item) {
    const bool timed = !rules::waits_for_a_match(*item.firing.rule);
    const Instant begins = beginning(item);
    if (!item.begun && begins > now) {
      next_ = std::min(next_, begins);
      return !run_.board().rules().find(item.firing.id)->live();
    }
    if (!item.begun) edges.push_back({begins, {item.firing, Due::Edge::kBegins, timed}});
    item.begun = true;
    const Instant ends = run_.holds_until(item.firing);
    if (ends > now) {
      next_ = std::min(next_, ends);
      return false;
    }
    edges.push_back({std::max(begins, ends), {item.firing, Due::Edge::kEnds, timed}});
    return true;
  });

  std::ranges::stable_sort(edges, {}, &std::pair<Instant, Due>::first);
  std::vector<Due> due;
  due.reserve(edges.size());
  for (const auto& edge : edges) due.push_back(edge.second);
  return due;
}

}  // namespace fabric::board
