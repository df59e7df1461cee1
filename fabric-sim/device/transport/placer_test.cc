// What may be late, and what must still be in order.
#include "device/transport/placer.h"

#include <gtest/gtest.h>

#include "device/transport/test_bench.h"
#include "shared/board/relaxed.h"

namespace fabric::transport {
namespace {

class Placing : public testing::Test {
 protected:
  static constexpr Duration kDelay = std::chrono::milliseconds(5);

  // Carries what can be carried without time passing. Only the first message is late.
  void carry() {
    while (!a.outbox.empty() || !b.outbox.empty()) {
      if (a.outbox.empty()) {
        bench.deliver(b, bench.take(b));
      } else if (const Flight flight = bench.take(a);
                 !placer.receive({flight.header, flight.payload}, flight.round)) {
        bench.lose(a, flight);
      }
    }
  }
  void wait() {
    while (bench.clock.advance()) carry();
  }
  void write(std::uint32_t offset, std::uint32_t length, wire::Key key) {
    SendRequest request = a.request(Operation::kWrite, offset, length);
    request.key = key;
    a.post(request);
  }

  Bench bench;
  End& a = bench.a;
  End& b = bench.b;
  const wire::Key relaxed =
      b.memory.add_region(End::kDomain, b.bytes, 0, End::kAllAccess | board::kAccessRelaxed);
  Placement first{kDelay};
  int asked = 0;
  Placer placer{b.qp,
                [this](const wire::Header&, bool) { return ++asked == 1 ? first : Placement{}; }};
};

TEST_F(Placing, AWriteCompletesBeforeItsDataIsThere) {
  write(0, 1000, b.key);
  carry();
  EXPECT_EQ(a.sent.size(), 1U);
  EXPECT_NE(a.bytes[0], b.bytes[0]);
  wait();
  EXPECT_TRUE(a.same(b, 0, 1000));
  EXPECT_EQ(bench.elapsed(), kDelay);
}

TEST_F(Placing, TheTailComesFirstEvenAcrossPacketsAndIsPlacedOnlyOnce) {
  first.tail_first = true;
  constexpr std::uint32_t kLength = 2 * Bench::kMtu + 3;
  write(0, kLength, b.key);
  carry();
  EXPECT_TRUE(a.same(b, kLength - 8, 8));
  EXPECT_NE(a.bytes[kLength - 9], b.bytes[kLength - 9]);
  const std::byte cleared = b.bytes[kLength - 1] = ~b.bytes[kLength - 1];
  wait();
  EXPECT_TRUE(a.same(b, 0, kLength - 1));
  EXPECT_EQ(b.bytes[kLength - 1], cleared);
}

TEST_F(Placing, ACompletionWaitsForItsDataAndForThatOfEarlierWrites) {
  for (const Operation late : {Operation::kSend, Operation::kWriteImmediate, Operation::kWrite}) {
    asked = 0;
    a.bytes[0] = ~b.bytes[0];
    b.received.clear();
    if (late != Operation::kWrite) b.post_receive(0, 1000);
    b.post_receive(2000, 8);
    a.post(late, 0, 1000);
    a.post(Operation::kSend, 2000, 8);
    carry();
    EXPECT_TRUE(b.received.empty());
    wait();
    EXPECT_EQ(b.received.size(), late == Operation::kWrite ? 1U : 2U);
    EXPECT_TRUE(a.same(b, 0, 1000));
  }
}

TEST_F(Placing, AReadSeesTheWriteBeforeIt) {
  write(0, 8, relaxed);
  SendRequest read = a.request(Operation::kRead, 100, 8);
  read.address = 0;
  read.key = relaxed;
  a.post(read);
  carry();
  wait();
  EXPECT_TRUE(std::equal(&a.bytes[0], &a.bytes[8], &a.bytes[100]));
}

TEST_F(Placing, AWritePassesAnotherOnlyIfBothAreRelaxed) {
  std::uint32_t offset = 0;
  for (const wire::Key data : {b.key, relaxed}) {
    for (const wire::Key flag : {b.key, relaxed}) {
      asked = 0;
      write(offset += 1000, 600, data);
      write(offset + 600, 8, flag);
      carry();
      EXPECT_FALSE(a.same(b, offset, 600));
      EXPECT_EQ(a.same(b, offset + 600, 8), data == relaxed && flag == relaxed);
      wait();
      EXPECT_TRUE(a.same(b, offset, 608));
    }
  }
}

TEST_F(Placing, ASendThatFindsNoReceiveIsJudgedOnce) {
  a.post(Operation::kSend, 0, 100);
  carry();
  b.post_receive(0, 100);
  wait();
  EXPECT_EQ(asked, 1);
  EXPECT_EQ(b.received.size(), 1U);
  EXPECT_GT(bench.elapsed(), kDelay);
}

TEST_F(Placing, DeregistrationWaitsForTheDataAndWhatIsBehindItGoesOn) {
  write(0, 100, relaxed);
  write(200, 100, b.key);
  carry();
  b.memory.remove(relaxed);
  EXPECT_TRUE(a.same(b, 0, 100));
  wait();
  EXPECT_TRUE(a.same(b, 200, 100));
}

TEST_F(Placing, NothingLandsThroughAWindowOnceItIsRevoked) {
  const wire::Key window = b.memory.add_window(End::kDomain, IBV_MW_TYPE_2);
  SendRequest bind{.operation = Operation::kBindWindow, .key = window};
  bind.bind = {100, window, b.key, IBV_ACCESS_REMOTE_WRITE};
  ASSERT_TRUE(b.memory.bind(b.qp.setup.accessor(), bind));
  write(0, 100, window);
  carry();
  EXPECT_FALSE(a.same(b, 0, 100));
  ASSERT_TRUE(b.memory.invalidate(b.qp.setup.accessor(), window));
  EXPECT_TRUE(a.same(b, 0, 100));
}

TEST_F(Placing, AQpThatStopsKeepsWhatItAcknowledgedAndItsPeerTimesOut) {
  b.post_receive(0, 100);
  a.post(Operation::kSend, 0, 100);
  write(200, 100, b.key);
  carry();
  placer.stop();
  b.qp.enter_error();
  EXPECT_TRUE(a.same(b, 0, 100));
  EXPECT_EQ(b.received.at(0).status, IBV_WC_SUCCESS);
  carry();
  wait();
  EXPECT_EQ(a.sent.at(1).status, IBV_WC_RETRY_EXC_ERR);
}

}  // namespace
}  // namespace fabric::transport
