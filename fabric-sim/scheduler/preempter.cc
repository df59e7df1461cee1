#include "scheduler/preempter.h"

#include <array>

#include "base/mix.h"

namespace fabric::scheduler {

Preempter::Preempter(std::uint64_t seed,
                     const std::optional<std::vector<schedule::Preemption>>& list)
    : seed_(seed) {
  if (!list) return;
  listed_.emplace();
  for (const schedule::Preemption& one : *list)
    (*listed_)[{one.thread, one.hand_over}] = one.length;
}

Duration Preempter::length(const std::string& thread, std::uint64_t hand_over,
                           std::uint64_t visit) const {
  if (listed_) {
    const auto found = listed_->find({thread, hand_over});
    return found != listed_->end() ? found->second : Duration();
  }
  // Many preemptions hide each other, and few seldom meet the place. So seeds differ: from one
  // first visit in 4 to one in 64.
  const std::uint64_t rarity = std::uint64_t{4} << mix(seed_, 0) % 5;
  const std::uint64_t draw = mix(mix_text(seed_, thread), hand_over);
  if (draw % (rarity * visit) != 0) return {};
  // Some shift the thread by a few hand-overs, some let all others run until they block, and the
  // longest outlast the sleeps with which programs give each other time.
  constexpr std::array kMicroseconds{2, 5, 10, 20, 50, 200, 1'000, 5'000, 12'000, 30'000, 30'000};
  return std::chrono::microseconds(kMicroseconds[mix(draw, 0) % kMicroseconds.size()]);
}

}  // namespace fabric::scheduler
