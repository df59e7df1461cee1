#include "shared/schedule/preemption.h"

#include <gtest/gtest.h>

namespace fabric::schedule {
namespace {

using namespace std::chrono_literals;

TEST(Preemptions, AreReadAsWritten) {
  const std::vector<Preemption> two{{"2.1/3", 14, 5ms}, {"1", 1, 32us}};
  EXPECT_EQ(format_preemptions(two), "2.1/3@14:5ms,1@1:32us");
  EXPECT_EQ(parse_preemptions(" 2.1/3@14:5ms, 1@1:32us\r\n"), two);
  EXPECT_EQ(format_preemptions({}), "none");
  EXPECT_TRUE(parse_preemptions("none").empty());
}

TEST(Preemptions, MistakesAreRefused) {
  for (const char* text :
       {"", "1", "1@2", "@2:1ms", "1@0:1ms", "1@2:", "1:1ms@2", "1@2:1ms,", "a@1:1s"}) {
    EXPECT_THROW(parse_preemptions(text), std::invalid_argument) << text;
  }
}

}  // namespace
}  // namespace fabric::schedule
