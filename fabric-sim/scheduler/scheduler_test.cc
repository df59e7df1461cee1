// The parts that need no process. tests/sim/exact.bats has the rest.
#include <gtest/gtest.h>

#include <sstream>

#include "scheduler/journal.h"
#include "scheduler/packets.h"
#include "scheduler/preempter.h"

namespace fabric::scheduler {
namespace {

using namespace std::chrono_literals;

TEST(Preempter, GrowsWithTheLogarithmOfALoop) {
  int early = 0;
  int late = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const Preempter preempter(seed, std::nullopt);
    for (std::uint64_t visit = 1; visit <= 4096; ++visit) {
      if (preempter.length("1", visit, visit) != 0s) ++(visit <= 64 ? early : late);
    }
  }
  EXPECT_GT(early, 60);
  EXPECT_GT(late, 50);
  EXPECT_LT(late, 2 * early);
}

TEST(Preempter, AListIsAllThereIs) {
  const Preempter preempter(1, schedule::parse_preemptions("1/2@3:5ms"));
  EXPECT_EQ(preempter.length("1/2", 3, 9), 5ms);
  for (std::uint64_t hand_over = 1; hand_over < 1000; ++hand_over) {
    EXPECT_EQ(preempter.length("1", hand_over, 1), 0s);
  }
}

// Version 1 of schedule.txt.
constexpr const char* kSample = R"(# fabric-sim schedule, version 1
0 2 1 start sh
1 2 1.1 execve
2 2 1.1 start rping
3 1 2 start rping
4 2 1.1/2 rdma_get_cm_event
5 1 2 rdma_create_id
6 1 2 exit 0
)";

TEST(Journal, NamesTheProgramToDebug) {
  for (const auto& [node, line] : {std::pair(2, 3U), {1, 4U}, {3, 0U}}) {
    std::istringstream journal(kSample);
    EXPECT_EQ(start_of_rdma_program(journal, node), line);
  }
}

TEST(Packets, ComeInPieces) {
  std::string input = "+$m10,4#2";
  EXPECT_EQ(take_packet(input), std::nullopt);
  input += "e+$g";
  EXPECT_EQ(take_packet(input), "m10,4");
  EXPECT_EQ(input, "+$g");
  EXPECT_EQ(frame_packet("OK"), "$OK#9a");
  EXPECT_EQ(frame_packet("#"), "$}\x03#80");
}

}  // namespace
}  // namespace fabric::scheduler
