// One walk: its size, its seed, and the faults that act during it.
#pragma once

#include <cstdint>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace conformance::walk {

// What a rule excuses. Each level includes those before it.
enum class Harm {
  kNone,               // things only take longer
  kBrokenConnections,  // but what has arrived is still reported
  kLostCompletions,    // a transfer that took place may be reported as failed
  kRefusedCalls,       // DAT_INSUFFICIENT_RESOURCES
};

// A rule with a # where its strength goes, which is from 1 to `strongest`.
struct Hazard {
  std::string_view pattern;
  int strongest;
  Harm harm;

  std::string rule(int strength) const;
};

std::span<const Hazard> hazards();

struct Plan {
  // From the words that operator<< gives. Throws std::invalid_argument.
  static Plan parse(std::span<const std::string> words);

  Harm harm() const;

  uint32_t seed = 0;
  int threads = 1;
  int steps = 0;  // for each thread
  std::vector<std::string> rules;
};

// As arguments, quoted for a shell.
std::ostream& operator<<(std::ostream& out, const Plan& plan);

}  // namespace conformance::walk
