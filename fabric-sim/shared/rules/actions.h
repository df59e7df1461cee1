// The table of actions, which drives parsing, help, the manual and what each back end accepts.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "shared/rules/rule.h"

namespace fabric::rules {

enum class Backend : std::uint8_t { kSim, kRxe, kVm, kHca };
enum class Layer : std::uint8_t { kLink, kConnection, kCompletion, kQueue, kCall, kDevice, kNode };

// kLink is the device library on sim, and netem on Soft-RoCE.
enum class Performer : std::uint8_t { kLink, kInterposer, kSupervisor };

enum class Trigger : std::uint8_t {
  kEach,         // at each site that the schedule picks
  kOnce,         // at one moment: the completion that nth= or after= picks, or else the time at=
  kEachOrTimed,  // like kOnce when the rule has at=, and otherwise like kEach
  kStanding,     // never asked about; whoever enforces it reports when it bites
};

struct ActionInfo {
  Action action;
  std::string_view name;
  Layer layer;
  Performer performer;
  Point point;
  Trigger trigger;
  Set<Key> required;
  Set<Key> optional;
  Set<Backend> backends;
  std::string_view summary;
  std::string_view example;
};

std::span<const ActionInfo> actions();
const ActionInfo& info(Action action);
Set<Action> actions_of(Performer performer);

// Where the rule is asked about; kNone if it waits for a time or is standing.
Point point_of(const Rule& rule);
// Whether it happens at one moment, and so belongs on an TimedRules.
bool happens_once(const Rule& rule);

// Why the back end cannot carry out the rule; empty if it can.
std::string refusal(const Rule& rule, Backend backend);
// Why it cannot carry out all of these at once; empty if it can.
std::string refusal(std::span<const Rule> rules, Backend backend);

// Whether the rule needs a netem of its own. Each that does doubles the number of qdiscs.
bool shapes(const Rule& rule);
inline constexpr std::size_t kMostNetemShapers = 6;
inline constexpr std::size_t kMostNetemRules = 64;

std::string_view name_of(Layer layer);

}  // namespace fabric::rules
