// A thread that is kept from running for a while. A schedule is nothing but a list of these.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"

namespace fabric::schedule {

// "2.1/3@14:5ms": the third thread of the first child of the run's second process waits 5 ms at its
// 14th hand-over. These names, unlike process IDs, are the same in every run.
struct Preemption {
  std::string thread;
  std::uint64_t hand_over = 0;
  Duration length{};

  bool operator==(const Preemption&) const = default;
};

// A list with commas between, or "none". Throws std::invalid_argument.
std::vector<Preemption> parse_preemptions(std::string_view text);
std::string format_preemptions(std::span<const Preemption> preemptions);

}  // namespace fabric::schedule
