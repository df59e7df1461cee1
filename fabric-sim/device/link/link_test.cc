// The rings, late frames, addresses, and which packets count for a schedule.
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <cstring>
#include <thread>

#include "base/virtual_clock.h"
#include "device/link/channel.h"
#include "device/link/gate.h"
#include "device/link/inbox.h"
#include "device/link/ring.h"

namespace fabric::link {
namespace {

using namespace std::chrono_literals;

TEST(Ring, CarriesFramesOfEverySizeBetweenThreads) {
  constexpr std::size_t kFrames = 9000;
  const auto size_of = [](std::size_t frame) {
    return frame % 3 == 0 ? 1 + frame * 7 % 4200 : 1 + frame % 60;
  };
  const auto memory = std::make_unique<RingMemory>();
  const std::jthread producer([&] {
    RingWriter writer(*memory);
    for (std::size_t frame = 0; frame < kFrames; ++frame) {
      if (frame % 100 == 0) writer.set_wide(frame % 3000 >= 400);
      while (!writer.has_room(size_of(frame))) std::this_thread::yield();
      // Never zero, so that old payload would pass for a frame's size if it were left in the way.
      std::memset(writer.begin(size_of(frame)), static_cast<int>(frame | 1), size_of(frame));
      writer.commit(size_of(frame));
    }
  });
  RingReader reader(*memory);
  std::size_t wrong = 0;
  for (std::size_t frame = 0; frame < kFrames; ++frame) {
    wire::Bytes bytes;
    while ((bytes = reader.front()).empty() && !reader.corrupt()) std::this_thread::yield();
    wrong += size_of(frame) - std::ranges::count(bytes, static_cast<std::byte>(frame | 1));
    reader.pop(bytes);
  }
  EXPECT_EQ(wrong, 0U);
  EXPECT_TRUE(reader.empty());
}

TEST(Ring, TouchesOnlyItsStartUntilWidened) {
  const auto memory = std::make_unique<RingMemory>();
  RingWriter writer(*memory);
  RingReader reader(*memory);
  const auto extent_after_two_laps = [&] {
    constexpr std::size_t kFrame = 1000;
    for (std::size_t sent = 0; sent < 2 * RingMemory::kSize; sent += kFrame) {
      EXPECT_TRUE(writer.has_room(kFrame));
      std::memset(writer.begin(kFrame), 1, kFrame);
      writer.commit(kFrame);
      reader.pop(reader.front());
    }
    const auto& bytes = memory->bytes;
    return static_cast<std::size_t>(bytes.rend() -
                                    std::find(bytes.rbegin(), bytes.rend(), std::byte{1}));
  };
  EXPECT_LE(extent_after_two_laps(), RingMemory::kNarrow);
  writer.set_wide(true);
  EXPECT_GT(extent_after_two_laps(), RingMemory::kSize - 1024);
}

TEST(Ring, IsClearOnlyWhereItHasRoomWithoutWrapping) {
  const auto memory = std::make_unique<RingMemory>();
  RingWriter writer(*memory);
  RingReader reader(*memory);
  std::size_t clear = 0;
  for (std::size_t frame = 0; frame < 20'000; ++frame) {
    if (frame % 1000 == 0) writer.set_wide(frame % 3000 != 0);
    const std::size_t size = 1 + frame * 37 % (frame % 2 == 0 ? 4200 : 130);
    const std::byte* const promised = writer.is_clear(size) ? writer.next_frame() : nullptr;
    for (; !writer.has_room(size); reader.pop(reader.front())) ASSERT_EQ(promised, nullptr);
    const std::byte* const place = writer.begin(size);
    ASSERT_TRUE(promised == nullptr || promised == place);
    writer.commit(size);
    clear += promised != nullptr ? 1 : 0;
  }
  EXPECT_GT(clear, 5000U);
}

TEST(Channel, KnowsWhetherItsPeerPollsOnTheSameCore) {
  const Fd memory = Channel::make_memory();
  const Channel::List peers{
      std::make_shared<Channel>(ProcessId{}, Channel::Role::kCalled, Fd(), memory)};
  const Channel ours({}, Channel::Role::kCaller, Fd(), memory);
  EXPECT_FALSE(ours.shares_core(0));
  EXPECT_FALSE(peers[0]->shares_core(1));
  EXPECT_TRUE(ours.shares_core(1));
  Channel::set_asleep(peers, true);
  EXPECT_FALSE(ours.shares_core(1));
  EXPECT_FALSE(Channel({}, Channel::Role::kSelf, Fd(), memory).shares_core(1));
}

TEST(Ring, RefusesASizeThatLeavesTheRing) {
  const auto memory = std::make_unique<RingMemory>();
  memory->size_at(0) = RingMemory::kSize;
  RingReader reader(*memory);
  EXPECT_TRUE(reader.front().empty());
  EXPECT_TRUE(reader.corrupt());
}

TEST(Channel, NudgesAWriterThatHasNotNoticedItsRoom) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
  const Fd memory = Channel::make_memory();
  Channel writer({1, 1}, Channel::Role::kCaller, Fd(ends[0]), memory);
  Channel reader({2, 1}, Channel::Role::kCalled, Fd(ends[1]), memory);
  const auto nudge_wakes = [&] {
    reader.nudge();
    char token = 0;
    return ::recv(writer.socket(), &token, 1, 0) == 1;
  };
  writer.begin(8);
  writer.commit(8);
  writer.want_room();
  EXPECT_FALSE(nudge_wakes());
  reader.reader().pop(reader.reader().front());
  EXPECT_TRUE(nudge_wakes());
  EXPECT_TRUE(writer.take_room());
  EXPECT_FALSE(nudge_wakes());
}

// Gives the attempt, or 0 for a packet that does not count.
std::uint32_t offer(Frontier& frontier, std::uint32_t psn, bool lost) {
  rules::Site site;
  frontier.place(wire::Psn(psn), site);
  if (!site.uncounted) frontier.settle(wire::Psn(psn), 1, lost, true);
  return site.attempt;
}

TEST(Frontier, CountsTheSamePacketsHoweverManyWereInFlight) {
  for (const std::uint32_t in_flight : {0U, 3U}) {
    Frontier frontier;
    EXPECT_EQ(offer(frontier, 10, false), 1U);
    EXPECT_EQ(offer(frontier, 11, true), 1U);
    for (std::uint32_t i = 0; i < in_flight; ++i) EXPECT_EQ(offer(frontier, 12 + i, false), 0U);
    EXPECT_EQ(offer(frontier, 10, false), 0U);  // Its ACK was late.
    EXPECT_EQ(offer(frontier, 11, false), 2U);
    EXPECT_EQ(offer(frontier, 12, false), 1U);
  }
}

TEST(Addresses, EveryGidLeadsBackToItsPort) {
  board::Settings settings{.nodes = 2, .devices = 2, .addresses = {0, 0x7f050401, 0x7f050402}};
  for (std::uint32_t gid = 0; gid < kGidFamilies; ++gid) {
    const Port found = port_of(settings, gid_of(settings, Port::of(2, 1, gid))).value_or(Port{});
    EXPECT_EQ((std::array<unsigned, 3>{found.node, found.device, found.gid}),
              (std::array{2U, 1U, gid}));
  }
  EXPECT_FALSE(port_of(settings, wire::Gid::ipv4(0x7f050403)));
  EXPECT_FALSE(port_of(settings, gid_of(settings, Port::of(3, 0, kIpv6))));
  EXPECT_FALSE(port_of(settings, wire::Gid{}));
}

class LateFrames : public testing::Test, Receiver {
 protected:
  static constexpr ProcessId kSender{2, 1};

  void arrive(std::uint32_t psn, std::uint8_t flags = 0, Duration delay = {}) {
    const Envelope envelope{.flags = flags, .from = {2}, .to = {1}};
    const Instant due = clock.now() + delay;
    const wire::Header header{.psn = wire::Psn(psn)};
    const std::size_t lead = sizeof envelope + (envelope.has(Envelope::kHeld) ? sizeof due : 0);
    std::vector<std::byte> frame(lead + wire::encoded_size(header));
    std::memcpy(frame.data(), &envelope, sizeof envelope);
    std::memcpy(frame.data() + sizeof envelope, &due, lead - sizeof envelope);
    wire::encode(header, frame.data() + lead);
    inbox.take(kSender, frame);
  }

  void on_arrival(const Arrival& arrival) override {
    log += std::to_string(arrival.packet.header.psn.value());
    log += arrival.envelope.has(Envelope::kLost) ? "-late " : " ";
  }
  void on_death(ProcessId /*process*/, bool /*crashed*/) override { log += "death "; }

  VirtualClock clock;
  board::Settings settings;
  Inbox inbox{*this, clock, settings};
  std::string log;
};

TEST_F(LateFrames, AreAnnouncedAndOutliveTheirSender) {
  arrive(1, Envelope::kHeld, 5ms);
  arrive(2);
  inbox.take_death(kSender, false);
  EXPECT_EQ(log, "1-late 2 ");
  clock.advance();
  EXPECT_EQ(log, "1-late 2 1 death ");
  EXPECT_EQ(clock.now() - Instant(), 5ms);
}

TEST_F(LateFrames, AReorderedOneFollowsTheNext) {
  arrive(1, Envelope::kHeld | Envelope::kOvertakable, 1ms);
  arrive(2);
  arrive(3);
  EXPECT_EQ(log, "1-late 2 1 3 ");
}

}  // namespace
}  // namespace fabric::link
