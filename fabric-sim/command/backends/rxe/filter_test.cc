// Puts the same packets to the filter, in the kernel, and to the board, which decides on sim. It
// needs root, so tests/vm/rxe.bats runs it in the guest.
#include "command/backends/rxe/filter.h"

#include <gtest/gtest.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

#include <cstring>
#include <random>
#include <thread>

#include "base/error.h"
#include "command/launch/directory.h"
#include "command/launch/words.h"
#include "shared/board/run.h"
#include "shared/rules/language.h"

namespace fabric::backends::rxe {
namespace {

using rules::CmMessage;
using rules::Op;

struct Kind {
  std::uint8_t opcode;
  Op op;
  std::uint8_t attribute = 0;
  CmMessage message = CmMessage::kNone;
};

// From the InfiniBand specification: RC, then UC and UD, then connection messages.
constexpr auto kKinds = std::to_array<Kind>({
    {0x00, Op::kSend},
    {0x05, Op::kSend},
    {0x17, Op::kSend},
    {0x06, Op::kWrite},
    {0x0b, Op::kWrite},
    {0x0c, Op::kRead},
    {0x0d, Op::kResponse},
    {0x10, Op::kResponse},
    {0x11, Op::kAck},
    {0x12, Op::kResponse},
    {0x13, Op::kAtomic},
    {0x14, Op::kAtomic},
    {0x2a, Op::kWrite},
    {0x64, Op::kSend},
    {0x64, Op::kNone, 0x10, CmMessage::kReq},
    {0x64, Op::kNone, 0x13, CmMessage::kRep},
    {0x64, Op::kNone, 0x14, CmMessage::kRtu},
    {0x64, Op::kNone, 0x15, CmMessage::kDreq},
    {0x64, Op::kNone, 0x16, CmMessage::kDrep},
});
constexpr Kind kSend = kKinds[0];

using Bytes = std::array<std::uint8_t, 128>;

Bytes frame(int from, int to, const Kind& kind) {
  Bytes bytes{};
  const auto put = [&](int at, std::initializer_list<int> values) {
    for (const int value : values) bytes[at++] = static_cast<std::uint8_t>(value);
  };
  put(12, {0x08, 0x00, 0x45});
  put(23, {17, 0, 0, 198, 18, 0, from, 198, 18, 0, to, 0xc0, 0, 0x12, 0xb7});
  put(42, {kind.opcode, 0, 0xff, 0xff, 0, 0, 0, kind.attribute != 0 ? 1 : 17});
  put(78, {0, kind.attribute});
  return bytes;
}

class LinkFilter : public testing::Test {
 protected:
  void load(const launch::Words& texts) {
    Lane next_mask = 1;
    for (const std::string& text : texts) {
      FilterRule rule{static_cast<board::RuleId>(rules_.size() + 1), rules::parse_rule(text)};
      if (rules::shapes(rule.rule)) rule.mask = std::exchange(next_mask, next_mask * 2);
      filter_.set_window(rule, {Instant::min(), rules::kNever});
      rules_.push_back(rule);
    }
    program_ = filter_.load(rules_);
  }

  // Zero if it is given none.
  Lane lane_of(const Bytes& bytes) {
    __sk_buff context{};
    bpf_attr request;
    std::memset(&request, 0, sizeof request);
    request.test.prog_fd = program_.get();
    request.test.data_in = reinterpret_cast<std::uintptr_t>(bytes.data());
    request.test.data_size_in = sizeof bytes;
    request.test.data_out = reinterpret_cast<std::uintptr_t>(sent_.data());
    request.test.data_size_out = sizeof sent_;
    request.test.ctx_out = reinterpret_cast<std::uintptr_t>(&context);
    request.test.ctx_size_out = sizeof context;
    checked(::syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof request), "running the filter");
    return context.priority % kLaneMajor;
  }

  Filter filter_;
  std::vector<FilterRule> rules_;
  Fd program_;
  Bytes sent_{};  // the last frame, as the filter left it
};

class BesideTheBoard : public LinkFilter, public testing::WithParamInterface<launch::Words> {};

TEST_P(BesideTheBoard, ChoosesTheSamePackets) {
  load(GetParam());
  const launch::Directory directory("a test of the filter");
  const auto board = board::Run::create(directory.path(), {.nodes = 3});
  for (const FilterRule& rule : rules_) board->add_rule(rule.rule);

  std::minstd_rand random(1);
  for (int packet = 1; packet <= 1000; ++packet) {
    const auto from = static_cast<std::uint32_t>(1 + random() % 3);
    const auto to = static_cast<std::uint32_t>(1 + (from + random() % 2) % 3);
    const Kind& kind = kKinds[random() % kKinds.size()];
    const rules::Point point =
        kind.attribute != 0 ? rules::Point::kCmMessage : rules::Point::kPacket;
    Lane wanted = kShaped;
    bool lost = false;
    for (const board::Firing& firing : board->decide({.point = point,
                                       .node = from,
                                       .from = from,
                                       .to = to,
                                       .op = kind.op,
                                       .cm_message = kind.message})) {
      wanted += rules_[firing.id - 1].mask;
      lost |= effect_of(*firing.rule).lose;
    }
    ASSERT_EQ(lane_of(frame(from, to, kind)), lost ? kLost : wanted) << "packet " << packet;
  }
  for (const FilterRule& rule : rules_) {
    const board::RuleSlot& slot = *board->board().rules().find(rule.id);
    EXPECT_GT(slot.fired, 0U) << "rule " << rule.id;
    EXPECT_EQ(filter_.tally(rule.id).fired, slot.fired) << "rule " << rule.id;
    EXPECT_EQ(filter_.tally(rule.id).matched, slot.matched) << "rule " << rule.id;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Rules, BesideTheBoard,
    testing::Values(launch::Words{"drop"},
                    launch::Words{"drop op=send from=1", "drop op=write to=2",
                                  "drop op=read node=3", "drop op=atomic",
                                  "drop op=response from=2..3", "drop op=ack nth=4"},
                    launch::Words{"drop nth=3..5", "drop after=400", "drop every=7",
                                  "drop after=10 every=9 count=4"},
                    launch::Words{"partition from=1 to=2 after=20", "partition node=3 after=300"},
                    launch::Words{"partition from=1,3 to=2 after=200", "drop nth=2,5..6,9 to=1,3"},
                    launch::Words{"drop-cm message=req", "drop-cm message=rep nth=2",
                                  "delay-cm by=1ms message=rtu", "drop-cm message=dreq from=1",
                                  "drop-cm message=drep count=2"},
                    launch::Words{"delay by=1ms from=1", "reorder every=3", "corrupt op=write",
                                  "throttle to=1mbit after=5", "delay by=2ms to=2",
                                  "delay-cm by=1ms", "drop every=50"}));

TEST_F(LinkFilter, TakesTheLargestSetOfRules) {
  launch::Words texts(rules::kMostNetemShapers, "delay by=1ms rate=50% node=1");
  while (texts.size() < rules::kMostNetemRules) {
    const std::string node = std::to_string(texts.size());
    texts.push_back(texts.size() % 2 == 0 ? "partition after=3 for=1s from=" + node
                                          : "drop op=send every=2 count=9 rate=50% node=" + node);
  }
  load(texts);
  EXPECT_EQ(lane_of(frame(2, 3, kSend)), kShaped);
}

TEST_F(LinkFilter, CorruptsABitThatTheIcrcCovers) {
  load({"delay by=1ms", "corrupt nth=2..3", "corrupt nth=3"});
  for (int packet = 1; packet <= 4; ++packet) {
    Bytes wanted = frame(1, 2, kSend);
    lane_of(wanted);
    wanted[53] ^= packet == 2 || packet == 3 ? 1 : 0;  // of the PSN
    EXPECT_EQ(sent_, wanted) << "packet " << packet;
  }
}

TEST_F(LinkFilter, DrawsAtTheRateGiven) {
  load({"drop rate=20%"});
  int lost = 0;
  for (int i = 0; i < 2500; ++i) lost += lane_of(frame(1, 2, kSend)) == kLost;
  EXPECT_NEAR(lost, 500, 140);  // seven standard deviations
}

TEST_F(LinkFilter, KeepsToTheWindow) {
  load({"drop"});
  const Instant now = Clock::now();
  const std::chrono::hours hour(1);
  for (const auto& [window, lane] : {std::pair{rules::Window{now + hour, rules::kNever}, kShaped},
                                     {{now, now + hour}, kLost},
                                     {{Instant::min(), now}, kShaped}}) {
    filter_.set_window(rules_[0], window);
    EXPECT_EQ(lane_of(frame(1, 2, kSend)), lane);
  }
}

TEST_F(LinkFilter, TimesASpellFromItsFirstFiring) {
  load({"partition after=1 for=10ms"});
  const std::chrono::milliseconds longer(20);
  EXPECT_EQ(lane_of(frame(1, 2, kSend)), kShaped);
  std::this_thread::sleep_for(longer);
  EXPECT_EQ(lane_of(frame(1, 2, kSend)), kLost);
  filter_.set_window(rules_[0], {Instant::min(), rules::kNever});  // as the board still has it
  std::this_thread::sleep_for(longer);
  EXPECT_EQ(lane_of(frame(1, 2, kSend)), kShaped);
}

TEST_F(LinkFilter, CutsANodeOffBothWaysBeforeAnyRuleCounts) {
  load({"delay by=1ms node=2"});
  filter_.set_cut(2, true);
  EXPECT_EQ(lane_of(frame(1, 2, kSend)), kCut);
  EXPECT_EQ(lane_of(frame(2, 1, kSend)), kCut);
  EXPECT_EQ(lane_of(frame(1, 3, kSend)), kShaped);
  EXPECT_EQ(filter_.tally(1).matched, 0U);
}

TEST_F(LinkFilter, LeavesAloneWhatIsNotRoce) {
  load({"partition"});
  for (const int field : {12, 23, 37}) {
    Bytes bytes = frame(1, 2, kSend);
    ++bytes[field];
    EXPECT_EQ(lane_of(bytes), 0U) << "byte " << field;
  }
}

}  // namespace
}  // namespace fabric::backends::rxe
