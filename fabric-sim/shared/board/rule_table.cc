#include "shared/board/rule_table.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "base/error.h"
#include "shared/board/reserve.h"
#include "shared/rules/actions.h"

namespace fabric::board {
namespace {

// A partition also cuts connection messages. The device comes upon a rule on timing when it looks
// for those on packets.
template <typename Visitor>
void for_each_point(const RuleSlot& slot, Visitor&& visit) {
  visit(static_cast<std::size_t>(slot.point));
  if (slot.rule.action == rules::Action::kPartition)
    visit(static_cast<std::size_t>(rules::Point::kCmMessage));
  if (slot.point == rules::Point::kTiming) visit(static_cast<std::size_t>(rules::Point::kPacket));
}

template <typename Column, typename Value>
std::uint64_t under(const Column& column, Value value) {
  return column[static_cast<std::uint32_t>(value) % column.size()].load(std::memory_order_relaxed);
}

}  // namespace

RuleId RuleTable::add(const rules::Rule& rule, Instant now, PinTable pins) {
  RuleId taken = size_.load();
  do {
    if (taken >= kMaxRules)
      throw std::length_error("a run can have at most " + std::to_string(kMaxRules) +
                              " rules, counting removed ones");
    if (!reserve_on_disk(&slots_[taken], sizeof(RuleSlot)))
      throw_errno("cannot add a rule", ENOSPC);
  } while (!size_.compare_exchange_weak(taken, taken + 1));

  RuleSlot& slot = slots_[taken];
  slot.point = rules::point_of(rule);
  slot.added = now;
  slot.rule = rule;
  slot.pins = pins;
  slot.first_fired = rules::kNever;
  index(slot, std::uint64_t{1} << (taken % kLanes));
  // In this order, a death on the way costs others only a needless look.
  for_each_point(slot, [&](std::size_t point) { ++listeners_[point]; });
  slot.state = RuleSlot::State::kLive;
  return taken + 1;
}

bool RuleTable::remove(RuleId id) {
  RuleSlot* const slot = find(id);
  auto live = RuleSlot::State::kLive;
  if (slot == nullptr || !slot->state.compare_exchange_strong(live, RuleSlot::State::kRemoved))
    return false;
  for_each_point(*slot, [&](std::size_t point) { --listeners_[point]; });
  return true;
}

RuleSlot* RuleTable::find(RuleId id) {
  if (id == 0 || id > size()) return nullptr;  // Later slots may have no room on the disk.
  RuleSlot& slot = slots_[id - 1];
  return slot.state.load(std::memory_order_acquire) == RuleSlot::State::kUnwritten ? nullptr
                                                                                   : &slot;
}

// Marks the lane in each column, under every value that the rule accepts there. Marks are never
// cleared: a stale one only leads to a rule that turns out to be removed.
void RuleTable::index(const RuleSlot& slot, std::uint64_t lane) {
  const auto mark = [lane](Column& column, const rules::Ranges& ranges) {
    for (const auto [first, last] : ranges) {
      const std::uint32_t width = std::min(last - first, kBuckets - 1);
      for (std::uint32_t i = 0; i <= (last == rules::Range::kOpen ? kBuckets - 1 : width); ++i) {
        column[(first + i) % kBuckets] |= lane;
      }
    }
  };
  const rules::Selectors& where = slot.rule.where;
  const bool both_ways = slot.rule.action == rules::Action::kPartition;

  for_each_point(slot, [&](std::size_t point) { by_point_[point] |= lane; });
  mark(by_node_, where.node);
  mark(by_from_, where.from);
  mark(by_to_, where.to);
  if (both_ways) mark(by_from_, where.to);
  if (both_ways) mark(by_to_, where.from);
  mark(by_conn_, where.conn);
  mark(by_message_, where.message);
  mark(by_packet_, where.packet);
  mark(by_attempt_, where.attempt);
  mark(by_call_, {where.call.first, where.call.last});
  for (unsigned op = 0; op <= static_cast<unsigned>(rules::Op::kResponse); ++op) {
    if (where.op.empty() || where.op.has(static_cast<rules::Op>(op))) by_op_[op] |= lane;
  }
}

std::uint64_t RuleTable::lanes_at_any_place(const rules::Site& site) const {
  return under(by_point_, site.point) &
         (under(by_node_, site.node) | under(by_node_, site.from) | under(by_node_, site.to)) &
         under(by_from_, site.from) & under(by_to_, site.to) & under(by_conn_, site.conn) &
         under(by_op_, site.op) & under(by_call_, site.call);
}

std::uint64_t RuleTable::lanes(const rules::Site& site) const {
  return lanes_at_any_place(site) & under(by_message_, site.message) &
         under(by_packet_, site.packet) & under(by_attempt_, site.attempt);
}

}  // namespace fabric::board
