#include "device/engine/timing.h"

namespace fabric::engine {

Timing::Timing(const board::Run& run, transport::QueuePair& qp, std::function<rules::Site()> site)
    : run_(run),
      site_(std::move(site)),
      fetch_timer_(qp.setup.timers, [&qp] { qp.resume(); }),
      placer_(qp, [this](const wire::Header& first, bool longer_than_tail) {
        return choose_placement(first, longer_than_tail);
      }) {}

Duration Timing::delay_by(rules::Action action, const wire::Header& first) const {
  Duration delay{};
  if (!run_.listens(rules::Point::kTiming)) return delay;
  rules::Site site = site_();
  site.point = rules::Point::kTiming;
  site.op = first.is(wire::kSend) ? rules::Op::kSend : rules::Op::kWrite;
  for (const board::Firing& firing : run_.decide(site, action)) delay += firing.rule->by;
  return delay;
}

// Inline data is the adapter's as soon as it is posted.
bool Timing::holds_back(const transport::Outgoing& packet) {
  const wire::Header& header = packet.header;
  if (header.is(wire::kResponse) || packet.repeated) return false;
  const bool fetches =
      (header.is(wire::kSend) || header.is(wire::kWrite)) && packet.payload.is_registered();
  if (fetches && header.is(wire::kFirst) &&
      std::exchange(last_judged_, packet.message) != packet.message) {
    const Duration delay = delay_by(rules::Action::kDelayFetch, header);
    if (delay != Duration::zero()) fetch_timer_.start(delay);
  }
  return fetch_timer_.running();
}

transport::Placement Timing::choose_placement(const wire::Header& first,
                                              bool longer_than_tail) const {
  const Duration all = delay_by(rules::Action::kDelayPlacement, first);
  const Duration body =
      longer_than_tail ? delay_by(rules::Action::kReorderPlacement, first) : Duration();
  return {all + body, body != Duration::zero()};
}

}  // namespace fabric::engine
