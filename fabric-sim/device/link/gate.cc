#include "device/link/gate.h"

namespace fabric::link {

bool is_cut(const board::Run& run, const rules::Site& site) {
  board::Board& board = run.board();
  return board.node(site.from).ports_down.load(std::memory_order_relaxed).has(site.device) ||
         board.node(site.to).ports_down.load(std::memory_order_relaxed).has(site.to_device);
}

Verdict judge(const board::Run& run, const rules::Site& site) {
  // A packet with nothing behind it to be overtaken by is held no longer than this.
  constexpr Duration kReorderLimit = std::chrono::milliseconds(1);

  Verdict verdict;
  if (is_cut(run, site)) {
    verdict.lost = true;
    return verdict;
  }
  for (const board::Firing& firing : run.decide(site)) {
    const rules::Rule& rule = *firing.rule;
    const bool harmless =
        rule.action == rules::Action::kDuplicate || rule.action == rules::Action::kThrottle;
    if (!harmless && !verdict.lost) verdict.rule = firing.id;
    switch (rule.action) {
      case rules::Action::kCorrupt: verdict.corrupt = true; [[fallthrough]];
      case rules::Action::kDrop:
      case rules::Action::kDropCm:
      case rules::Action::kPartition: verdict.lost = true; break;
      case rules::Action::kDelay:
      case rules::Action::kDelayCm: verdict.delay += rule.by; break;
      case rules::Action::kDuplicate: verdict.duplicate = true; break;
      case rules::Action::kReorder: verdict.overtakable = true; break;
      case rules::Action::kThrottle: verdict.bits_per_second = rule.bits_per_second; break;
      default: break;
    }
  }
  if (verdict.overtakable) {
    // A delay is a promise, so a packet with both is simply later than its neighbours.
    verdict.overtakable = verdict.delay == Duration::zero();
    verdict.delay += kReorderLimit;
  }
  return verdict;
}

bool carries_arp(const board::Run& run, Port from, Port to) {
  rules::Site site = site_between(rules::Point::kPacket, from, to);
  site.uncounted = true;
  return !is_cut(run, site) &&
         (!run.listens(site.point) || run.decide(site, rules::Action::kPartition).empty());
}

void Frontier::place(wire::Psn psn, rules::Site& site) {
  site.uncounted = !is_counted(psn);
  if (site.uncounted) return;
  if (psn != next_) losses_ = 0;
  site.attempt = losses_ + 1;
}

void Frontier::settle(wire::Psn psn, std::uint32_t span, bool lost, bool must_repeat) {
  started_ = true;
  next_ = lost ? psn : psn + span;
  losses_ = lost ? losses_ + 1 : 0;
  stuck_ = lost && must_repeat;
}

}  // namespace fabric::link
