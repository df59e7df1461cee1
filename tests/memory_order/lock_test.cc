// The lock of the engine.
#include <gtest/gtest.h>

#include "base/owned_lock.h"
#include "checker.h"

namespace fabric {
namespace {

struct Contention : order::Scenario {
  Contention() {
    order::name(lock, "lock");
    order::name(turns, "turns");
  }

  // Two threads wait for it, and a poller tries.
  void run(int thread) override {
    for (int round = 0; round < 2; ++round) {
      if (thread != 0) lock.lock();
      while (thread == 0 && !lock.try_lock()) order::yield();
      ++turns;
      lock.unlock();
    }
  }

  void when_all_have_ended() override { order::require(turns == 2 * kThreads); }

  OwnedLock& lock = order::shared<OwnedLock>();
  int& turns = order::shared<int>();
};

TEST(OwnedLock, ExcludesAndLosesNoWakeUp) { EXPECT_SOUND(order::check<Contention>()); }

TEST(OwnedLock, NeedsItsOrders) {
  using order::Weakening;
  EXPECT_EQ(order::check<Contention>({Weakening::kStores, "lock"}).failure, "DATA RACE");
  EXPECT_EQ(order::check<Contention>({Weakening::kUpdates, "lock"}).failure, "DATA RACE");
  EXPECT_NE(order::check<Contention>({Weakening::kLoads, "lock"}).failure, "");  // a lost wake-up
}

}  // namespace
}  // namespace fabric
