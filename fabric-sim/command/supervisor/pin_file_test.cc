// The file of --pins, from its text to the sites at which it fires.
#include "command/supervisor/pin_file.h"

#include <gtest/gtest.h>

#include <sstream>

#include "base/scratch_directory.h"
#include "command/launch/status.h"

namespace fabric::supervisor {
namespace {

class PinnedRun {
 public:
  explicit PinnedRun(const std::string& text) {
    std::istringstream stream(text);
    pins.read(stream, "pins", {});
    made_ = board::Run::create(directory_.path(),
                               {.given_rules = static_cast<std::uint32_t>(pins.initial_rules())});
    pins.install(*made_);
    run = board::Run::open(directory_.path());
  }

  bool drops(std::uint32_t packet, std::uint32_t attempt = 1) const {
    return !run->decide({.point = rules::Point::kPacket,
                         .node = 1,
                         .from = 1,
                         .to = 2,
                         .conn = 1,
                         .op = rules::Op::kSend,
                         .packet = packet,
                         .attempt = attempt})
                .empty();
  }

  PinFile pins;
  std::unique_ptr<board::Run> run;

 private:
  ScratchDirectory directory_;
  std::unique_ptr<board::Run> made_;
};

std::string refusal_of_pins(const std::string& text) {
  try {
    const PinnedRun run(text);
  } catch (const launch::Refusal& refusal) {
    return refusal.what();
  }
  return "";
}

TEST(PinFile, OfManyPacketsIsOneRuleThatFiresAtJustThose) {
  std::string text;
  for (int packet = 3000; packet > 0; packet -= 3) {
    text += "drop from=1 to=2 conn=1 op=send attempt=1 packet=" + std::to_string(packet) + '\n';
  }
  const PinnedRun pinned(text);
  EXPECT_EQ(pinned.run->board().rules().size(), 1U);
  EXPECT_EQ(pinned.run->describe(1), "drop op=send (1000 pins)");
  for (std::uint32_t packet = 1; packet < 3010; ++packet) {
    ASSERT_EQ(pinned.drops(packet), packet % 3 == 0 && packet <= 3000) << packet;
    ASSERT_FALSE(pinned.drops(packet, 2));
  }
}

TEST(PinFile, CountsNthForEachConnection) {
  const PinnedRun pinned(
      "fail call=ibv_post_send conn=1 nth=2\nfail call=ibv_post_send conn=2 nth=3\n");
  std::string failed;
  for (const std::uint32_t conn : {1, 2, 1, 2, 1, 2}) {
    const rules::Site site{.point = rules::Point::kCall,
                           .node = 1,
                           .conn = conn,
                           .call = rules::call_named("ibv_post_send")};
    failed += pinned.run->decide(site).empty() ? '-' : 'x';
  }
  EXPECT_EQ(failed, "--x--x");
}

TEST(PinFile, ChangesRulesAtTheirTimesHoweverItWasSaved) {
  const PinnedRun pinned(
      "\xef\xbb\xbf# two\r\n drop packet=1 ;removed 2s\r\n\r\ndrop packet=2; added  1s ; removed "
      "3s");
  PinClock clock(pinned.pins, *pinned.run);
  const Instant start = Clock::now();
  EXPECT_EQ(clock.perform(start), rules::kNever);
  pinned.run->board().start_command(start);
  std::string seen;
  for (Instant next = start; next != rules::kNever;) {
    next = clock.perform(next);
    seen += std::string(pinned.drops(1) ? "1" : "") + (pinned.drops(2) ? "2" : "") + ',';
  }
  EXPECT_EQ(seen, "1,12,2,,");
}

TEST(PinFile, ThatIsWrongIsRefusedWithItsLine) {
  for (const auto& [text, start] :
       {std::pair<std::string, std::string>{"drop\ndorp", "pins:2: unknown action"},
        {"drop node=3", "pins:1: 'drop node=3' names node 3"},
        {"drop; remvoed 1s", "pins:1: unknown change"},
        {"drop; removed 1s; added 2s", "pins:1: the changes to a rule go in order"},
        {std::string(100'000, 'x'), "pins:1: a line has less than"}}) {
    EXPECT_EQ(refusal_of_pins(text).substr(0, start.size()), start);
  }
}

}  // namespace
}  // namespace fabric::supervisor
