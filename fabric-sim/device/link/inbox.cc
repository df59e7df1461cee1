#include "device/link/inbox.h"

#include <cassert>
#include <cstring>

#include "base/hints.h"

namespace fabric::link {
namespace {

template <typename T>
bool take_prefix(wire::Bytes& bytes, T& value) {
  if (bytes.size() < sizeof value) return false;
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes = bytes.subspan(sizeof value);
  return true;
}

}  // namespace

FABRIC_HOT void Inbox::take(ProcessId sender, wire::Bytes frame) {
  Envelope envelope;
  if (!take_prefix(frame, envelope)) return;
  const auto exists = [&](Port port) {
    return port.node != 0 && port.node <= settings_.nodes && port.gid < kGidFamilies;
  };
  if (!exists(envelope.from) || !exists(envelope.to)) return;
  if (envelope.has(Envelope::kHeld)) return take_late(sender, envelope, frame);
  deliver(sender, envelope, frame);
  if (overtakable_ != 0) release_overtaken(sender, envelope);
}

FABRIC_RARE void Inbox::take_late(ProcessId sender, Envelope envelope, wire::Bytes frame) {
  Instant due;
  if (!take_prefix(frame, due) || frame.empty()) return;
  if (due <= timers_.now() && !envelope.has(Envelope::kOvertakable)) {
    release_due();  // We are late ourselves, and earlier frames go first.
    return deliver(sender, envelope, frame);
  }
  hold(due, {sender, envelope, {frame.begin(), frame.end()}});
  // Whoever waits for it starts its timeout now, as it would over a slow wire.
  envelope.set(Envelope::kLost);
  deliver(sender, envelope, frame);
}

void Inbox::take_death(ProcessId process, bool crashed) {
  const auto last = std::find_if(held_.rbegin(), held_.rend(),
                                 [&](const auto& entry) { return entry.second.sender == process; });
  if (last != held_.rend()) return hold(last->first, {process, {}, {}, crashed});
  receiver_.on_death(process, crashed);
}

void Inbox::deliver(ProcessId sender, const Envelope& envelope, wire::Bytes rest) {
  wire::Gid group;
  if (envelope.has(Envelope::kMulticast) && !take_prefix(rest, group)) return;
  if (wire::Packet packet; wire::decode(rest, packet)) {
    receiver_.on_arrival({sender, envelope, group, packet});
  }
}

void Inbox::hold(Instant until, Held held) {
  held_bytes_ += held.rest.size();
  overtakable_ += held.envelope.has(Envelope::kOvertakable) ? 1 : 0;
  const auto position = held_.emplace(until, std::move(held));
  if (position == held_.begin()) timer_.start_at(until);
}

void Inbox::release(Queue::iterator held) {
  const Held frame = std::move(held->second);
  held_.erase(held);
  assert(held_bytes_ >= frame.rest.size());
  held_bytes_ -= frame.rest.size();
  overtakable_ -= frame.envelope.has(Envelope::kOvertakable) ? 1 : 0;
  if (frame.rest.empty()) return receiver_.on_death(frame.sender, frame.crashed);
  deliver(frame.sender, frame.envelope, frame.rest);
}

FABRIC_RARE void Inbox::release_overtaken(ProcessId sender, Envelope passed) {
  for (auto next = held_.begin(); next != held_.end() && overtakable_ != 0;) {
    const auto held = next++;
    const Envelope& envelope = held->second.envelope;
    if (envelope.has(Envelope::kOvertakable) && held->second.sender == sender &&
        envelope.source() == passed.source() && !passed.has(Envelope::kLost)) {
      release(held);
    }
  }
}

FABRIC_RARE void Inbox::release_due() {
  const Instant now = timers_.now();
  while (!held_.empty() && held_.begin()->first <= now) release(held_.begin());
  if (!held_.empty()) timer_.start_at(held_.begin()->first);
}

}  // namespace fabric::link
