// Each schedule, by which of a series of calls it fails.
#include <fabric-sim/gtest.h>

#include "harness/play.h"
#include "harness/verbs_device.h"

namespace scenarios {
namespace {

using namespace std::chrono_literals;
using fabric_sim::Fault;

std::string failing(const std::string& schedule) { return "fail call=ibv_poll_cq " + schedule; }

bool call_fails(const VerbsDevice& device) {
  ibv_wc completion{};
  return ibv_poll_cq(device.cq(), 1, &completion) < 0;
}

// An x for each call that fails, and a dot for each other.
std::string failures_under(const std::string& schedule, const VerbsDevice& device, int calls = 10) {
  const Fault fault(failing(schedule));
  std::string marks;
  for (int i = 0; i < calls; ++i) marks += call_fails(device) ? 'x' : '.';
  return marks;
}

TEST(Schedule, CountsMatches) {
  play({}, [](Partner&) {
    const VerbsDevice device;
    EXPECT_EQ(failures_under("", device), "xxxxxxxxxx");
    EXPECT_EQ(failures_under("nth=3", device), "..x.......");
    EXPECT_EQ(failures_under("nth=2..4", device), ".xxx......");
    EXPECT_EQ(failures_under("after=6", device), "......xxxx");
    EXPECT_EQ(failures_under("every=3", device), "..x..x..x.");
    EXPECT_EQ(failures_under("count=2", device), "xx........");
    EXPECT_EQ(failures_under("after=1 every=2 count=3", device), "..x.x.x...");
  });
}

// The bounds are six standard deviations from the mean.
TEST(Schedule, RateTakesItsShareInNoFixedRhythm) {
  play({"--seed", "1"}, [](Partner&) {
    const std::string marks = failures_under("rate=25%", VerbsDevice(), 1000);
    EXPECT_NEAR(static_cast<double>(std::ranges::count(marks, 'x')), 250, 82);
    EXPECT_NE(marks.find("xx"), std::string::npos);
    EXPECT_NE(marks.find("......"), std::string::npos);
  });
}

// However long the command has taken to get here, one of these times is still to come.
TEST(Schedule, AtWaitsForItsTime) {
  play_alone({}, [](Partner&) {
    const VerbsDevice device;
    for (std::chrono::milliseconds at = 10ms; at < kPatience; at += at / 2) {
      const Fault fault(failing("at=" + std::to_string(at.count()) + "ms"));
      if (!call_fails(device)) return await("its time", [&] { return call_fails(device); });
    }
    ADD_FAILURE() << "every rule began at once";
  });
}

TEST(Schedule, ForRunsFromTheFirstFiring) {
  play(fault(failing("after=1 for=50ms")), [](Partner&) {
    const VerbsDevice device;
    EXPECT_FALSE(call_fails(device));
    const Clock::time_point start = Clock::now();
    EXPECT_TRUE(call_fails(device));
    await("its end", [&] { return !call_fails(device); });
    EXPECT_GE(Clock::now() - start, 50ms);
  });
}

}  // namespace
}  // namespace scenarios
