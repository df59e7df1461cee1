// Where a seed departs from taking turns.
//
// As in PCT (Burckhardt and others, 2010), a few points are chosen at which a thread falls far
// behind the others, since most races need only one or two. PCT must know the length of the run to
// spread them. Here the chance is instead one in n at a thread's nth visit to a place. So set-up
// and tear-down get as much attention as a loop that runs a million times, and a run's preemptions
// grow only with the logarithm of its length.
#pragma once

#include <map>
#include <optional>

#include "shared/schedule/preemption.h"

namespace fabric::scheduler {

class Preempter {
 public:
  // With a list, the seed chooses nothing.
  Preempter(std::uint64_t seed, const std::optional<std::vector<schedule::Preemption>>& list);

  // How long the thread waits at that hand-over of its own: mostly not at all.
  Duration length(const std::string& thread, std::uint64_t hand_over, std::uint64_t visit) const;
  // False if it would not wait there, wherever that is.
  bool may_preempt(const std::string& thread, std::uint64_t hand_over) const {
    return length(thread, hand_over, 1) != Duration();
  }

 private:
  std::uint64_t seed_;
  std::optional<std::map<std::pair<std::string, std::uint64_t>, Duration>> listed_;
};

}  // namespace fabric::scheduler
