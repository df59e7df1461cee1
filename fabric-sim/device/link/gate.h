// Where the fault rules meet a packet: what they decide for it, and whether it counts for them.
#pragma once

#include "device/link/addresses.h"
#include "device/wire/types.h"
#include "shared/board/run.h"

namespace fabric::link {

struct Verdict {
  bool lost = false;
  bool corrupt = false;  // Lost as well: the receiver would find the ICRC wrong.
  bool duplicate = false;
  bool overtakable = false;
  bool timed = false;  // Envelope::kTimed
  Duration delay{};
  std::uint64_t bits_per_second = 0;
  board::RuleId rule = 0;  // That lost or delayed it. None if a port is down.

  bool is_clean() const {
    return !lost && !duplicate && !timed && delay == Duration::zero() && bits_per_second == 0;
  }
};

inline bool has_a_port_down(const board::Run& run, std::uint32_t from, std::uint32_t to) {
  board::Board& board = run.board();
  return !board.node(from).ports_down.load(std::memory_order_relaxed).empty() ||
         !board.node(to).ports_down.load(std::memory_order_relaxed).empty();
}

// Whether anything could happen to a packet between these nodes. It is all that a clean link costs.
inline bool is_watched(const board::Run& run, rules::Point point, std::uint32_t from,
                       std::uint32_t to) {
  return run.listens(point) || has_a_port_down(run, from, to);
}

// The site of something that crosses the link, as far as its two ports tell.
inline rules::Site site_between(rules::Point point, Port from, Port to) {
  return {.point = point,
          .node = from.node,
          .from = from.node,
          .to = to.node,
          .device = rules::device_at(from.device),
          .to_device = rules::device_at(to.device)};
}

// Whether the port at either end is down.
bool is_cut(const board::Run& run, const rules::Site& site);

Verdict judge(const board::Run& run, const rules::Site& site);

// Whether ARP gets through. It is no RoCE packet, so only a dead port or an open partition stops
// it.
bool carries_arp(const board::Run& run, Port from, Port to);

// Follows one stream of PSNs, to tell the packets that decide the conversation from those that
// exist only through timing: what was in flight behind a loss, and what is repeated with it. Only
// the first kind counts for schedules, so that a seed makes the same decisions on any machine.
class Frontier {
 public:
  // Sets the site's attempt, or marks it uncounted.
  void place(wire::Psn psn, rules::Site& site);
  // After the verdict on a counted packet. `must_repeat`: nothing later is of use until it arrives.
  void settle(wire::Psn psn, std::uint32_t span, bool lost, bool must_repeat);
  // In place of those two, for a packet that is sure to cross.
  void pass(wire::Psn psn, std::uint32_t span) {
    if (is_counted(psn)) settle(psn, span, false, false);
  }
  void restart() { *this = {}; }

 private:
  bool is_counted(wire::Psn psn) const {
    return !started_ || (stuck_ ? psn == next_ : psn >= next_);
  }

  wire::Psn next_;  // The first that has not crossed the link.
  std::uint32_t losses_ = 0;
  bool stuck_ = false;
  bool started_ = false;
};

}  // namespace fabric::link
