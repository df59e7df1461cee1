#include "shared/board/pins.h"

#include <algorithm>
#include <array>
#include <utility>

#include "shared/rules/actions.h"
#include "shared/rules/decision.h"

namespace fabric::board {
namespace {

using rules::Key;

struct PinnedNumber {
  Key key;
  rules::Ranges rules::Selectors::*selector;
  std::uint32_t rules::Site::*number;
};

constexpr auto kPinnedNumbers = std::to_array<PinnedNumber>({
    {Key::kFrom, &rules::Selectors::from, &rules::Site::from},
    {Key::kTo, &rules::Selectors::to, &rules::Site::to},
    {Key::kConn, &rules::Selectors::conn, &rules::Site::conn},
    {Key::kMessage, &rules::Selectors::message, &rules::Site::message},
    {Key::kPacket, &rules::Selectors::packet, &rules::Site::packet},
    {Key::kAttempt, &rules::Selectors::attempt, &rules::Site::attempt},
});

// With for=, each pin needs a clock of its own.
bool names_one_place(const rules::Rule& pin) {
  if (rules::happens_once(pin) ||
      pin.given.has_any({Key::kAfter, Key::kEvery, Key::kCount, Key::kRate, Key::kAt, Key::kFor})) {
    return false;
  }
  if (pin.has(Key::kNth)) return pin.when.nth.is_one_number();
  return pin.where.conn.is_one_number() && pin.where.attempt.is_one_number() &&
         (pin.where.packet.is_one_number() || rules::point_of(pin) == rules::Point::kCmMessage);
}

}  // namespace

bool gather_pin(rules::Rule pin, std::vector<PinGroup>& groups) {
  if (!names_one_place(pin)) return false;
  PinKeys keys;
  rules::Site numbers;
  for (const auto& [key, selector, number] : kPinnedNumbers) {
    if (!(pin.where.*selector).is_one_number()) continue;
    keys.add(key);
    numbers.*number = std::exchange(pin.where.*selector, {}).front().first;
  }
  if (pin.has(Key::kNth)) keys.add(Key::kNth);
  const std::uint64_t ordinal = std::exchange(pin.when.nth, {}).front().first;
  pin.given = pin.given - keys;

  auto group = std::ranges::find_if(
      groups, [&](const PinGroup& known) { return known.keys == keys && known.rule == pin; });
  if (group == groups.end()) group = groups.insert(group, {pin, keys, {}});
  group->places.push_back(place_of(numbers, ordinal));
  return true;
}

rules::Site numbers_of(PinKeys keys, const rules::Site& site) {
  rules::Site numbers;
  for (const auto& [key, selector, number] : kPinnedNumbers) {
    if (keys.has(key)) numbers.*number = site.*number;
  }
  return numbers;
}

std::uint64_t place_of(const rules::Site& numbers, std::uint64_t ordinal) {
  return rules::identity(static_cast<std::uint32_t>(ordinal), numbers);
}

rules::Rule pin_at(rules::Rule rule, PinKeys keys, const rules::Site& site, std::uint64_t ordinal) {
  for (const auto& [key, selector, number] : kPinnedNumbers) {
    if (keys.has(key)) rule.where.*selector = {site.*number, site.*number};
  }
  const auto nth = static_cast<std::uint32_t>(ordinal);
  if (keys.has(Key::kNth)) rule.when.nth = {nth, nth};
  rule.given = rule.given | keys;
  return rule;
}

}  // namespace fabric::board
