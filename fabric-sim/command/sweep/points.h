// What a sweep tries: the places where a program can be failed, and the trials made of them. Pure.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "command/launch/options.h"
#include "shared/rules/rule.h"

namespace fabric::sweep {

// kProvider is what a DAT provider calls: failing that tests the provider more than its consumer.
enum class Area : std::uint8_t {
  kCalls,
  kCompletions,
  kConnections,
  kPackets,
  kEvds,
  kNodes,
  kTiming,
  kProvider
};
inline constexpr auto kAreaNames = std::to_array<std::string_view>(
    {"calls", "completions", "connections", "packets", "evds", "nodes", "timing", "provider"});
using Areas = rules::Set<Area>;
inline constexpr Areas kUsualAreas{Area::kCalls,   Area::kCompletions, Area::kConnections,
                                   Area::kPackets, Area::kEvds,        Area::kNodes,
                                   Area::kTiming};

// "calls,evds". Throws std::invalid_argument.
Areas parse_areas(std::string_view list);

// One way to fail one kind of moment. Each time that the moment comes is a fault point.
struct Place {
  Area area;
  int node;
  std::string once;        // the rule, without its nth=
  std::string persistent;  // the rule without its after=; empty if it has no such form
  launch::Words instead;   // if any, these make its only trial, and `once` merely detects it
  std::uint64_t count = 0;
};

// Every place that the back end can fail, on every node.
std::vector<Place> possible_places(const launch::Options& options);

// A rule that matches whenever the place's own would, and never fires. Counting with these makes
// the numbers of the clean run the very ones that nth= goes by.
std::string probe_for(const Place& place);

// Of places with their counts, those that the program reached and the user wants.
std::vector<Place> chosen_places(std::vector<Place> places, Areas areas);

// At most `most` of 1..count, evenly spread, with both ends; those that matter most come first.
std::vector<std::uint64_t> spread(std::uint64_t count, std::uint64_t most);

struct Shard {
  std::uint64_t index = 1;
  std::uint64_t count = 1;
};

// The rules of each trial. Breadth comes first, so that a sweep cut short has been everywhere.
std::vector<launch::Words> systematic_trials(const std::vector<Place>& places, std::uint64_t each,
                                             Shard shard);

// Up to three fault points at once, half of the time on a noisy link.
std::vector<launch::Words> random_trials(const std::vector<Place>& places, std::uint64_t count,
                                         std::uint64_t seed, Shard shard);

}  // namespace fabric::sweep
