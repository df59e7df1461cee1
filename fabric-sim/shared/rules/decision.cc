#include "shared/rules/decision.h"

#include <algorithm>

#include "base/mix.h"
#include "shared/rules/actions.h"

namespace fabric::rules {
namespace {

template <typename... Fields>
constexpr std::uint64_t mix_all(Fields... fields) {
  std::uint64_t hash = 0;
  ((hash = mix(hash, static_cast<std::uint64_t>(fields))), ...);
  return hash;
}

Instant later_by(Instant instant, Duration duration) {
  return instant == kNever ? kNever : instant + duration;
}

// On the link, the device is that of an end which the rule names; of either, if it names neither.
bool selects_device(const Selectors& where, const Site& site) {
  if (!on_link(site.point)) return where.device.has(site.device);
  const auto is_named = [&](std::uint32_t node, const Ranges& end, const Ranges& other_end) {
    if (!where.node.everything()) return where.node.has(node);
    return !end.everything() || other_end.everything();
  };
  return (where.device.has(site.device) && is_named(site.from, where.from, where.to)) ||
         (where.device.has(site.to_device) && is_named(site.to, where.to, where.from));
}

}  // namespace

bool selects(const Selectors& where, const Site& site) {
  return where.packet.has(site.packet) && where.conn.has(site.conn) &&
         where.message.has(site.message) && where.attempt.has(site.attempt) &&
         where.from.has(site.from) && where.to.has(site.to) &&
         (where.node.has(site.node) ||
          (on_link(site.point) && (where.node.has(site.from) || where.node.has(site.to)))) &&
         where.call.has(static_cast<std::uint32_t>(site.call)) &&
         (where.device.empty() || selects_device(where, site)) &&
         (where.op.empty() || where.op.has(site.op)) &&
         (where.cm_message.empty() || where.cm_message.has(site.cm_message)) &&
         (where.stream == Stream::kNone || where.stream == site.stream) &&
         (where.side == Side::kNone || where.side == site.side);
}

Site reversed(const Site& site) {
  Site back = site;
  back.node = back.from = site.to;
  back.to = site.from;
  std::swap(back.device, back.to_device);
  if (site.side != Side::kNone)
    back.side = site.side == Side::kActive ? Side::kPassive : Side::kActive;
  return back;
}

Site essence(const Rule& rule, const Site& site) {
  const bool has_op = site.point == Point::kPacket || site.point == Point::kCompletion ||
                      site.point == Point::kTiming || site.point == Point::kRemoteAccess;
  Site kept{.point = site.point};
  // Where two QPs are joined by hand, a race decides which is the active one.
  if (rule.has(Key::kSide)) kept.side = site.side;
  // Elsewhere a site may come before its connection has a number, or after.
  if (rule.has(Key::kConn) || on_link(site.point) || has_op) kept.conn = site.conn;
  if (has_op) kept.op = site.op;
  if (site.point == Point::kCall) kept.call = site.call;
  if (site.point == Point::kEvdEvent) kept.stream = site.stream;
  if (!on_link(site.point)) {
    kept.node = site.node;
    return kept;
  }
  kept.from = site.from;
  kept.to = site.to;
  if (site.from == site.to) kept.side = site.side;
  kept.attempt = site.attempt;
  if (site.point == Point::kCmMessage) {
    kept.cm_message = site.cm_message;
  } else {
    kept.message = site.message;
    kept.packet = site.packet;
  }
  return kept;
}

bool numbered(const Site& site) {
  return on_link(site.point) && site.conn != 0 && site.attempt != 0;
}

std::uint64_t identity(std::uint32_t rule_number, const Site& essence) {
  const Site& s = essence;
  return mix_all(rule_number, s.node, s.from, s.to, s.conn, s.side, s.op, s.message, s.packet,
                 s.attempt, s.cm_message, s.call, s.stream) |
         1;
}

bool picks(const Schedule& when, std::uint64_t match) {
  return when.nth.has(match) && match > when.after &&
         (when.every == 0 || (match - when.after) % when.every == 0);
}

bool draws(std::uint32_t rate, std::uint64_t seed, std::uint64_t identity, std::uint64_t ordinal) {
  return mix_all(seed, identity, ordinal) % kAlways < rate;
}

bool steady(const Rule& rule) {
  return !rule.given.has_any({Key::kNth, Key::kEvery, Key::kCount}) && rule.when.rate == kAlways;
}

bool waits_for_a_match(const Rule& rule) { return rule.given.has_any({Key::kNth, Key::kAfter}); }

bool counts(const Rule& rule, const Site& site) {
  // How many ACKs there are depends on how the receiver happens to batch them.
  const bool incidental_ack =
      site.op == Op::kAck && !rule.where.op.has(Op::kAck) &&
      rule.given.has_any({Key::kNth, Key::kAfter, Key::kEvery, Key::kCount});
  return !site.uncounted && !incidental_ack;
}

Window window(const Rule& rule, const History& history) {
  Window open{Instant::min(), kNever};
  Instant begins = std::max(history.command_started, history.added);
  if (rule.has(Key::kAt)) begins = open.opens = later_by(history.command_started, rule.when.at);
  if (waits_for_a_match(rule)) begins = history.first_fired;
  if (rule.has(Key::kFor)) open.closes = later_by(begins, rule.when.length);
  return open;
}

Rule pinned(const Rule& rule, const Site& site, std::uint64_t ordinal) {
  if (steady(rule) || happens_once(rule)) return rule;
  Rule pin = rule;
  pin.when = {};
  pin.given = rule.given - Set<Key>{Key::kNth,  Key::kAfter, Key::kEvery, Key::kCount,
                                    Key::kRate, Key::kAt,    Key::kFor};
  const Set<Key> taken = info(rule.action).required | info(rule.action).optional;
  const auto fix = [&](Key key, auto& selector, auto value, auto exactly) {
    if (value == decltype(value){} || !taken.has(key)) return;
    pin.given.add(key);
    selector = exactly;
  };
  const auto fix_number = [&](Key key, auto& range, std::uint32_t number) {
    fix(key, range, number, std::remove_reference_t<decltype(range)>{number, number});
  };

  const Site kept = essence(rule, site);
  fix_number(Key::kNode, pin.where.node, kept.node);
  fix_number(Key::kFrom, pin.where.from, kept.from);
  fix_number(Key::kTo, pin.where.to, kept.to);
  fix_number(Key::kConn, pin.where.conn, kept.conn);
  fix_number(Key::kMessage, pin.where.message, kept.message);
  fix_number(Key::kPacket, pin.where.packet, kept.packet);
  fix_number(Key::kAttempt, pin.where.attempt, kept.attempt);
  fix_number(Key::kCall, pin.where.call, static_cast<std::uint32_t>(kept.call));
  fix(Key::kSide, pin.where.side, kept.side, kept.side);
  fix(Key::kOp, pin.where.op, kept.op, Set<Op>{kept.op});
  fix(Key::kCmMessage, pin.where.cm_message, kept.cm_message, Set<CmMessage>{kept.cm_message});
  fix_number(Key::kNth, pin.when.nth, static_cast<std::uint32_t>(ordinal));
  // Without its end, a hold would last for ever.
  if (rule.action == Action::kHoldCompletion || rule.action == Action::kStarveRecv) {
    fix(Key::kFor, pin.when.length, rule.when.length, rule.when.length);
  }
  return pin;
}

}  // namespace fabric::rules
