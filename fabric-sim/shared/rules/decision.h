// Whether a rule fires at a site. Pure: counts, times and the seed are all passed in.
#pragma once

#include <cstdint>

#include "shared/rules/rule.h"

namespace fabric::rules {

bool selects(const Selectors& where, const Site& site);

// The same site as the other direction of the link sees it.
Site reversed(const Site& site);

// What a rule may know of a site: the fields that are the same in every run.
Site essence(const Rule& rule, const Site& site);

// Whether the link's own numbers single the site out. Other sites with one essence differ in their
// ordinal: their place among those that the rule has selected.
bool numbered(const Site& site);

// A hash of a rule's number and an essence. Never zero.
std::uint64_t identity(std::uint32_t rule_number, const Site& essence);

// Whether nth=, after= and every= pick the rule's `match`-th match.
bool picks(const Schedule& when, std::uint64_t match);

// Whether rate= picks the site.
bool draws(std::uint32_t rate, std::uint64_t seed, std::uint64_t identity, std::uint64_t ordinal);

// Whether the rule, once it has begun, takes every match until it ends.
bool steady(const Rule& rule);

// Whether nth= or after= sets the rule off, rather than the clock.
bool waits_for_a_match(const Rule& rule);

// Whether the site advances the rule's schedule.
bool counts(const Rule& rule, const Site& site);

// What has happened to a rule so far; kNever for what has not.
inline constexpr Instant kNever = Instant::max();
struct History {
  Instant command_started = kNever;
  Instant added;
  Instant first_fired = kNever;
};

struct Window {
  Instant opens;
  Instant closes;
  bool has(Instant now) const { return now >= opens && now < closes; }
};

// at= counts from the start of the command. for= counts from the first firing if the rule has
// nth= or after=; else from at=; else from the start of the command, or the adding of a live rule.
Window window(const Rule& rule, const History& history);

// A rule that repeats this one firing and no other. A steady rule is its own.
Rule pinned(const Rule& rule, const Site& site, std::uint64_t ordinal);

}  // namespace fabric::rules
