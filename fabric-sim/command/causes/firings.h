// Which rule is behind an error. A clue names its rule if its writer knew it. Otherwise it is the
// last to have fired there, of those that can lead to such an error.
#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "command/causes/meanings.h"
#include "shared/rules/rule.h"

namespace fabric::causes {

// From what leads to an error until its record, on a busy machine.
inline constexpr Duration kLongestLag = std::chrono::seconds(1);

struct Blame {
  Reason reason;
  Duration time;  // of the firing
};

class Firings {
 public:
  // Takes `rule` and `fault` records.
  void observe(const trace::Entry& entry);

  std::string text_of(std::uint32_t rule) const;
  bool any_on_link() const;

  // For an error that is marked as forged.
  std::optional<Blame> forger_of(const trace::Entry& error) const;
  // The reason for an error that the device really gave, with the rule if one brought it about.
  Reason with_rule(Reason reason, const trace::Entry& error) const;

 private:
  struct Known {
    rules::Action action;
    std::string_view forges;  // the event, for an action that has type=
    bool removed = false;
    std::optional<Duration> holds;  // at most, after a firing
    std::optional<Duration> released;
  };
  struct Firing {
    std::uint32_t rule;
    Duration time;
  };
  // A node or a connection of zero stands for any.
  using Place = std::tuple<rules::Action, std::uint32_t, std::uint32_t, std::string>;

  void learn(std::uint32_t id, const std::string& text);
  bool still_holds(const Firing& firing, Duration time) const;
  std::optional<Firing> last(rules::Action action, std::uint32_t node, std::uint32_t conn = 0,
                             const std::string& subject = "") const;

  std::map<std::uint32_t, std::string> texts_;
  std::map<std::uint32_t, Known> rules_;
  std::map<Place, Firing> firings_;
};

}  // namespace fabric::causes
