// When waiting for a peer is done by yielding, and when by sleeping.
#include "device/engine/waiting.h"

#include <gtest/gtest.h>

namespace fabric::engine {
namespace {

using namespace std::chrono_literals;

constexpr Instant kStart = Instant() + 1s;
constexpr std::uint64_t kMegabyte = 1 << 20;

TEST(BusyWait, WaitsBrieflyInALongTransfer) {
  const BusyWait busy_wait;
  EXPECT_FALSE(busy_wait.waits(kStart, kStart, 64));
  EXPECT_TRUE(busy_wait.waits(kStart, kStart, kMegabyte));
  EXPECT_FALSE(busy_wait.waits(kStart + BusyWait::kWait, kStart, kMegabyte));
}

TEST(BusyWait, WaitsOnlyForRequestsThatComeCloseTogether) {
  BusyWait busy_wait;
  std::uint64_t requests = 0;
  const auto waits_after_request = [&](Duration at) {
    busy_wait.observe(kStart + at, ++requests);
    return busy_wait.waits(kStart + at, kStart + at, 8);
  };
  EXPECT_FALSE(waits_after_request(0us));
  EXPECT_TRUE(waits_after_request(60us));
  EXPECT_FALSE(waits_after_request(10ms));
}

TEST(Crowding, SleepsEverLongerWhileYieldsAreSlow) {
  Crowding crowding;
  crowding.on_yield(5us);
  EXPECT_FALSE(crowding.is_crowded());
  for (const int expected : {1, 3, 7}) {
    crowding.on_yield(3ms);
    int sleeps = 0;
    for (; crowding.is_crowded(); ++sleeps) crowding.on_sleep();
    EXPECT_EQ(sleeps, expected);
  }
}

}  // namespace
}  // namespace fabric::engine
