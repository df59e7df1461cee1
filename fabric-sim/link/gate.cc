#include "link/gate.h"

namespace fabric::link {

Verdict judge(const board::Run& run, const faults::Site& site) {
  // A packet with nothing behind it to be overtaken by is held no longer than this.
  constexpr Duration kReorderLimit = std::chrono::milliseconds(1);

  Verdict verdict;
  if (is_cut(run, site.from, site.to)) {
    verdict.lost = true;
    return verdict;
  }
  for (const board::Firing& firing : run.decide(site)) {
    const faults::Rule& rule = *firing.rule;
    switch (rule.action) {
      case faults::Action::kCorrupt: verdict.corrupt = true; [[fallthrough]];
      case faults::Action::kDrop:
      case faults::Action::kDropCm:
      case faults::Action::kPartition: verdict.lost = true; break;
      case faults::Action::kDelay:
      case faults::Action::kDelayCm: verdict.delay += rule.by; break;
      case faults::Action::kDuplicate: verdict.duplicate = true; break;
      case faults::Action::kReorder: verdict.overtakable = true; break;
      case faults::Action::kThrottle: verdict.bits_per_second = rule.bits_per_second; break;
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

void Frontier::place(wire::Psn psn, faults::Site& site) {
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
