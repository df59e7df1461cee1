#include "command/sweep/points.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <set>

#include "shared/rules/actions.h"
#include "shared/rules/language.h"
#include "shared/rules/names.h"
#include "shared/rules/spelling.h"

namespace fabric::sweep {
namespace {

void add_places_of(int node, std::vector<Place>& places) {
  const auto on_node = [&](std::string_view rule) { return fmt::format("{} node={}", rule, node); };
  const auto add_once = [&](Area area, const std::string& rule) {
    places.push_back({area, node, on_node(rule)});
  };
  const auto add = [&](Area area, const std::string& rule) {
    places.push_back({area, node, on_node(rule), on_node(rule)});
  };

  for (const std::string_view call : rules::kCallNames) {
    add(Area::kCalls, fmt::format("fail call={}", call));
  }
  for (const auto& [op, status] : {std::pair{"send", "RETRY_EXC_ERR"},
                                   {"recv", "LOC_LEN_ERR"},
                                   {"write", "REM_ACCESS_ERR"},
                                   {"read", "REM_ACCESS_ERR"},
                                   {"atomic", "REM_ACCESS_ERR"},
                                   {"bind", "MW_BIND_ERR"}}) {
    // The first failure flushes the rest, so there is no persistent form.
    add_once(Area::kCompletions, fmt::format("fail-completion status={} op={}", status, op));
    add_once(Area::kCompletions, fmt::format("delay-completion by=50ms op={}", op));
  }
  // A wake-up is lost when a completion lands between the last poll and the arming. The stall
  // widens that gap, and the delay makes the poll come up empty however fast the fabric is.
  const std::string slow_arming = "stall call=ibv_req_notify_cq by=100ms";
  add_once(Area::kCompletions, slow_arming);
  places.push_back(
      {Area::kCompletions,
       node,
       on_node("fail call=ibv_create_comp_channel"),
       "",
       {on_node(slow_arming) + " count=8", on_node("delay-completion by=20ms") + " count=8"}});

  for (const char* type : {"ADDR_ERROR", "ROUTE_ERROR", "UNREACHABLE"}) {
    add(Area::kConnections, fmt::format("cm-event type={}", type));
  }
  add(Area::kConnections, "reject");
  for (const char* message : {"req", "rep", "rtu", "dreq", "drep"}) {
    const std::string rule = fmt::format("drop-cm message={} from={}", message, node);
    places.push_back({Area::kConnections, node, rule, rule});
  }
  places.push_back({Area::kPackets, node, fmt::format("drop from={}", node),
                    fmt::format("partition from={}", node)});
  for (const char* stream : {"dto", "cr", "connection", "software"}) {
    add(Area::kEvds, fmt::format("overflow-evd stream={}", stream));
  }
  // Were every message late, a long transfer would look like a hang.
  for (const char* action : {"delay-fetch", "delay-placement", "reorder-placement"}) {
    for (const char* op : {"send", "write"}) {
      add_once(Area::kTiming, fmt::format("{} by=20ms op={}", action, op));
    }
  }
  if (node != 1) add_once(Area::kNodes, "kill");
}

bool is_dat_call(const Place& place) { return place.once.starts_with("fail call=dat_"); }

std::string once_at(const Place& place, std::uint64_t ordinal) {
  return fmt::format("{} nth={}", place.once, ordinal);
}

std::string persistently_from(const Place& place, std::uint64_t ordinal) {
  return ordinal == 1 ? place.persistent
                      : fmt::format("{} after={}", place.persistent, ordinal - 1);
}

// FNV-1a. Each shard counts for itself, and counts vary with timing; so a trial's shard must not
// depend on its position in the list.
std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return hash >> 16;
}

}  // namespace

Areas parse_areas(std::string_view list) {
  if (list.empty()) throw std::invalid_argument("it must not be empty");
  Areas areas;
  for (const std::string& word : launch::split(list, ',')) {
    const auto* found = std::ranges::find(kAreaNames, word);
    if (found == kAreaNames.end()) {
      throw std::invalid_argument(rules::unknown_word("kind of point", word, kAreaNames));
    }
    areas.add(static_cast<Area>(found - kAreaNames.begin()));
  }
  return areas;
}

std::vector<Place> possible_places(const launch::Options& options) {
  std::vector<Place> places;
  for (int node = 1; node <= options.nodes; ++node) add_places_of(node, places);
  const auto backend =
      static_cast<rules::Backend>(rules::value_of(rules::Vocabulary::kBackend, options.backend));
  std::erase_if(places, [&](const Place& place) {
    return !rules::refusal(rules::parse_rule(probe_for(place)), backend).empty();
  });
  return places;
}

std::string probe_for(const Place& place) { return once_at(place, 4'000'000'000); }

std::vector<Place> chosen_places(std::vector<Place> places, Areas areas) {
  std::erase_if(places, [](const Place& place) { return place.count == 0; });
  std::set<int> dat_nodes;
  for (const Place& place : places) {
    if (is_dat_call(place)) dat_nodes.insert(place.node);
  }
  for (Place& place : places) {
    const bool at_call = place.once.find(" call=") != std::string::npos;
    if (at_call && !is_dat_call(place) && dat_nodes.contains(place.node)) {
      place.area = Area::kProvider;
    }
    if (!place.instead.empty()) place.count = 1;
  }
  std::erase_if(places, [&](const Place& place) { return !areas.has(place.area); });
  return places;
}

std::vector<std::uint64_t> spread(std::uint64_t count, std::uint64_t most) {
  const std::uint64_t size = std::min(count, most);
  std::vector<std::uint64_t> ordinals;
  if (size >= 1) ordinals.push_back(1);
  if (size >= 2) ordinals.push_back(count);
  for (std::uint64_t i = 1; i + 1 < size; ++i) ordinals.push_back(1 + i * (count - 1) / (size - 1));
  return ordinals;
}

std::vector<launch::Words> systematic_trials(const std::vector<Place>& places, std::uint64_t each,
                                             Shard shard) {
  std::vector<std::pair<std::uint64_t, launch::Words>> by_round;
  for (const Place& place : places) {
    std::uint64_t round = 0;
    const auto add = [&](launch::Words rules) {
      if ((stable_hash(place.once) + round) % shard.count != shard.index - 1) return;
      by_round.emplace_back(round, std::move(rules));
    };
    for (const std::uint64_t ordinal : spread(place.count, each)) {
      add(place.instead.empty() ? launch::Words{once_at(place, ordinal)} : place.instead);
      ++round;
      if (!place.persistent.empty()) add({persistently_from(place, ordinal)});
      round += place.persistent.empty() ? 0 : 1;
    }
  }
  std::ranges::stable_sort(by_round, {}, [](const auto& trial) { return trial.first; });
  std::vector<launch::Words> trials;
  trials.reserve(by_round.size());
  for (auto& [round, rules] : by_round) trials.push_back(std::move(rules));
  return trials;
}

std::vector<launch::Words> random_trials(const std::vector<Place>& places, std::uint64_t count,
                                         std::uint64_t seed, Shard shard) {
  constexpr std::array kNoises{"drop", "reorder", "duplicate", "corrupt"};
  const bool has_link = std::ranges::count(places, Area::kPackets, &Place::area) != 0;
  std::vector<launch::Words> trials;
  for (std::uint64_t number = shard.index; number <= count && !places.empty();
       number += shard.count) {
    // The engine is the same in every library, which the standard's distributions are not.
    std::mt19937_64 engine(seed ^ (number * 0x9e3779b97f4a7c15));
    const auto below = [&](std::uint64_t limit) { return engine() % limit; };
    std::set<std::string> rules;
    for (std::uint64_t left = 1 + below(3); left != 0; --left) {
      const Place& place = places[below(places.size())];
      const std::uint64_t ordinal = 1 + below(place.count);
      const bool persistent = below(4) == 0 && !place.persistent.empty();
      rules.insert(place.instead.begin(), place.instead.end());
      if (!place.instead.empty()) continue;
      rules.insert(persistent ? persistently_from(place, ordinal) : once_at(place, ordinal));
    }
    if (has_link && below(2) == 0) {
      const char* noise = kNoises.at(below(kNoises.size()));
      rules.insert(fmt::format("{} rate={}%", noise, 1 + below(10)));
    }
    trials.emplace_back(rules.begin(), rules.end());
  }
  return trials;
}

}  // namespace fabric::sweep
