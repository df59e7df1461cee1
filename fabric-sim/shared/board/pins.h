// Pins in bulk. A long run has far more firings than the board has rules, and they differ only in
// their numbers. So those that are otherwise alike become one rule without the numbers, which fires
// only at the places in a sorted table. The run's file `pins` holds the tables, one after another.
#pragma once

#include <cstdint>
#include <vector>

#include "shared/rules/rule.h"

namespace fabric::board {

// The keys whose numbers a table holds. Empty for an ordinary rule.
using PinKeys = rules::Set<rules::Key>;

// Where in the file a rule's table lies, counted in places.
struct PinTable {
  PinKeys keys;
  std::uint64_t first = 0;
  std::uint64_t size = 0;
};

struct PinGroup {
  rules::Rule rule;
  PinKeys keys;
  std::vector<std::uint64_t> places;
};

// Adds the pin to its group, which may be new. False if it names no single place by numbers.
bool gather_pin(rules::Rule pin, std::vector<PinGroup>& groups);

// A site with nothing but its numbers for those keys.
rules::Site numbers_of(PinKeys keys, const rules::Site& site);

// What a table holds for the site: a hash. `ordinal` is what nth= would count, or zero without it.
std::uint64_t place_of(const rules::Site& numbers, std::uint64_t ordinal);

// The pin that the group had for that place.
rules::Rule pin_at(rules::Rule rule, PinKeys keys, const rules::Site& site, std::uint64_t ordinal);

}  // namespace fabric::board
