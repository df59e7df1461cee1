#include "command/backends/rxe/link.h"

#include <algorithm>
#include <bit>

namespace fabric::backends::rxe {
namespace {

// What netem has counted in the lanes to which the rule may send a packet.
std::uint64_t counted_for(const FilterRule& rule, const std::vector<LaneCount>& counts) {
  const bool loses = effect_of(rule.rule).lose;
  std::uint64_t packets = 0;
  for (const LaneCount& count : counts) {
    if (count.lane == kLost) packets += count.dropped;  // it may have been another rule's too
    if (!loses && count.lane >= kShaped && (count.lane & rule.mask) == rule.mask) {
      packets += count.packets;
    }
  }
  return packets;
}

void report_nodes(board::Board& board, const std::vector<LaneCount>& counts) {
  std::vector<LaneCount> totals(board.settings().nodes + 1);
  for (const LaneCount& count : counts) {
    totals[count.node].packets += count.packets;
    totals[count.node].dropped += count.dropped;
    totals[count.node].bytes += count.bytes;
  }
  for (std::uint32_t number = 1; number < totals.size(); ++number) {
    board::NodeState& node = board.node(number);
    node.ports[0].packets_sent = totals[number].packets;
    node.packets_dropped = totals[number].dropped;
    node.ports[0].bytes_sent = totals[number].bytes;
  }
}

}  // namespace

Link::Link(std::vector<int> interfaces) : lanes_(std::move(interfaces)) { install({}); }

void Link::follow_rules(const board::Run& run) {
  board::RuleTable& table = run.board().rules();
  std::vector<board::RuleId> removed;
  for (const Tracked& rule : rules_) {
    if (!table.find(rule.id)->live()) removed.push_back(rule.id);
  }
  // First, so that their lanes are free for the new ones and their last firings are not lost.
  if (!removed.empty()) {
    const auto goes = [&](const FilterRule& rule) {
      return std::ranges::count(removed, rule.id) != 0;
    };
    std::vector<FilterRule> kept(rules_.begin(), rules_.end());
    std::erase_if(kept, goes);
    install(kept);
    report(run);
    std::erase_if(rules_, goes);
  }

  const std::size_t before = rules_.size();
  // One that is still being written will move the generation when it is done.
  for (const board::RuleSlot* slot; (slot = table.find(seen_ + 1)) != nullptr;) {
    ++seen_;
    if (slot->live() && rules::info(slot->rule.action).performer == rules::Performer::kLink) {
      take_up(seen_, slot->rule, run);
    }
  }
  for (const Tracked& rule : rules_)
    filter_.set_window(rule, run.board().window(*table.find(rule.id)));
  if (rules_.size() != before) install({rules_.begin(), rules_.end()});
}

void Link::take_up(board::RuleId id, const rules::Rule& rule, const board::Run& run) {
  Tracked tracked{{id, rule}};
  if (rules::shapes(rule)) {
    Lane used = 0;
    for (const Tracked& other : rules_) used |= other.mask;
    tracked.mask = Lane{1} << std::countr_one(used);
  }
  // Adding a rule checks the limits, but two may be added at the same moment.
  if (rules_.size() == rules::kMostNetemRules || tracked.mask >> rules::kMostNetemShapers != 0) {
    run.remove_rule(id);
    return;
  }
  tracked.lanes_before = counted_for(tracked, lanes_.count());
  rules_.push_back(tracked);
}

// A lane for each set of the shaping rules, since any of them may take the same packet.
void Link::install(const std::vector<FilterRule>& rules) {
  Lane used = 0;
  for (const FilterRule& rule : rules) used |= rule.mask;
  for (Lane set = used; set != 0; set = (set - 1) & used) {
    Effect effect;
    for (const FilterRule& rule : rules) {
      if ((rule.mask & set) != 0) effect = effect + effect_of(rule.rule);
    }
    lanes_.set(kShaped + set, effect);
  }
  lanes_.use_filter(filter_.load(rules).get());
}

bool Link::has_news() const {
  return std::ranges::any_of(rules_, [&](const Tracked& rule) {
    return filter_.tally(rule.id).fired != rule.reported.fired;
  });
}

void Link::report(const board::Run& run) {
  const std::vector<LaneCount> counts = lanes_.count();
  report_nodes(run.board(), counts);
  for (Tracked& rule : rules_) {
    // The filter only chooses. A rule has fired no more often than the counters of netem bear out.
    Filter::Tally now = filter_.tally(rule.id);
    const std::uint64_t borne_out =
        std::max(counted_for(rule, counts), rule.lanes_before) - rule.lanes_before;
    now.fired = std::max(std::min(now.fired, borne_out), rule.reported.fired);
    run.credit(rule.id, now.matched - rule.reported.matched, now.fired - rule.reported.fired);
    rule.reported = now;
  }
}

}  // namespace fabric::backends::rxe
