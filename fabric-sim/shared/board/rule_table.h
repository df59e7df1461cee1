// The live rules of a run, and their counters. Rules are only ever appended, and never change, so
// readers need no lock and a pointer to a rule stays good.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "shared/board/pins.h"
#include "shared/rules/decision.h"
#include "shared/rules/rule.h"

namespace fabric::board {

using RuleId = std::uint32_t;                // from 1, in order of adding
inline constexpr RuleId kMaxRules = 32'768;  // over the life of a run

struct RuleSlot {
  enum class State : std::uint32_t { kUnwritten, kLive, kRemoved };

  std::atomic<State> state;
  rules::Point point;
  Instant added;
  rules::Rule rule;
  PinTable pins;

  alignas(64) std::atomic<std::uint64_t> matched;
  std::atomic<std::uint64_t> fired;
  std::atomic<bool> carried_out;  // by the supervisor, if it is a rule on a node
  std::atomic<Instant> first_fired;
  std::atomic<std::uint32_t> releases;

  bool live() const { return state.load(std::memory_order_acquire) == State::kLive; }
};

class RuleTable {
 public:
  // Throws std::length_error when the table is full, and std::system_error when the disk is.
  RuleId add(const rules::Rule& rule, Instant now, PinTable pins = {});
  // False if the rule was not live.
  bool remove(RuleId id);

  // The ids so far are 1 to size().
  RuleId size() const { return size_.load(); }
  // Live or removed; null for any other id.
  RuleSlot* find(RuleId id);

  // For good, though no rule may.
  void listen(rules::Point point) { ++listeners_[static_cast<std::size_t>(point)]; }
  bool listens(rules::Point point) const {
    return listeners_[static_cast<std::size_t>(point)].load(std::memory_order_relaxed) != 0;
  }

  // Rule `id` is in lane (id - 1) % kLanes. Gives a bit for each lane that may hold a rule which
  // selects the site: a few loads, however many rules there are.
  static constexpr RuleId kLanes = 64;
  std::uint64_t lanes(const rules::Site& site) const;
  // The same for the site with any message, packet and attempt.
  std::uint64_t lanes_at_any_place(const rules::Site& site) const;

 private:
  static constexpr std::uint32_t kBuckets = 256;
  using Column = std::array<std::atomic<std::uint64_t>, kBuckets>;

  void index(const RuleSlot& slot, std::uint64_t lane);

  std::atomic<RuleId> size_;
  std::array<std::atomic<std::uint32_t>, rules::kPointCount> listeners_;
  Column by_point_, by_node_, by_from_, by_to_, by_conn_, by_op_, by_message_, by_packet_,
      by_attempt_, by_call_;
  std::array<RuleSlot, kMaxRules> slots_;
};

}  // namespace fabric::board
