// When waiting for a peer is done by yielding, and when by sleeping.
#include "device/patience.h"

#include <gtest/gtest.h>

namespace fabric::device {
namespace {

using namespace std::chrono_literals;

constexpr Instant kStart = Instant() + 1s;
constexpr std::uint64_t kMegabyte = 1 << 20;

TEST(Patience, WaitsBrieflyInALongTransfer) {
  const Patience patience;
  EXPECT_FALSE(patience.waits(kStart, kStart, 64));
  EXPECT_TRUE(patience.waits(kStart, kStart, kMegabyte));
  EXPECT_FALSE(patience.waits(kStart + Patience::kWait, kStart, kMegabyte));
}

TEST(Patience, WaitsOnlyForRequestsThatComeCloseTogether) {
  Patience patience;
  std::uint64_t requests = 0;
  const auto waits_after_request = [&](Duration at) {
    patience.observe(kStart + at, ++requests);
    return patience.waits(kStart + at, kStart + at, 8);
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
}  // namespace fabric::device
