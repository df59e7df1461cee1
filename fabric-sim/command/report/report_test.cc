// How records fold into a story, and how bytes become markup.
#include <gtest/gtest.h>

#include "command/report/markup.h"
#include "command/report/story.h"

namespace fabric::report {
namespace {

using trace::Entry;
using trace::Kind;
using Texts = std::vector<std::string>;

Texts told(const std::vector<Entry>& entries) {
  Events events;
  for (const Entry& entry : entries) events.push_back({&entry});
  Texts texts;
  for (const Line& line : story_of(events)) texts.push_back(line.in_full());
  return texts;
}

Entry drop(std::uint32_t packet) {
  return {.kind = Kind::kFault, .node = 1, .name = "drop", .op = "send", .to = 2, .packet = packet};
}

Entry completion(const char* status) {
  return {.kind = Kind::kCompletion, .node = 1, .name = "verbs", .status = status, .op = "send"};
}

TEST(Story, FoldsTrafficButShowsTheFaultThatTroubleFollows) {
  const Entry done = completion("IBV_WC_SUCCESS");
  EXPECT_EQ(told({drop(1), done, drop(2), done, drop(9), completion("IBV_WC_RETRY_EXC_ERR")}),
            (Texts{"drop send packet 1 to node 2, and 1 more", "send completes, 2 times",
                   "drop send packet 9 to node 2", "send fails with IBV_WC_RETRY_EXC_ERR"}));
}

TEST(Story, CountsNothingAboveTheFaultThatItFollowed) {
  const Entry done = completion("IBV_WC_SUCCESS");
  const Entry failed = completion("IBV_WC_RETRY_EXC_ERR");
  EXPECT_EQ(told({done, drop(2), done, done}),
            (Texts{"send completes", "drop send packet 2 to node 2", "send completes, 2 times"}));
  EXPECT_EQ(told({drop(1), done, drop(9), done, failed}),
            (Texts{"drop send packet 1 to node 2", "send completes", "drop send packet 9 to node 2",
                   "send completes", "send fails with IBV_WC_RETRY_EXC_ERR"}));
  EXPECT_EQ(told({failed, drop(5), failed}),
            (Texts{"send fails with IBV_WC_RETRY_EXC_ERR", "drop send packet 5 to node 2",
                   "send fails with IBV_WC_RETRY_EXC_ERR"}));
}

TEST(Story, KeepsFaultsAtDifferentCallsApart) {
  EXPECT_EQ(told({{.kind = Kind::kFault, .name = "stall", .op = "ibv_reg_mr"},
                  {.kind = Kind::kFault, .name = "stall", .op = "rdma_accept"}}),
            (Texts{"stall ibv_reg_mr", "stall rdma_accept"}));
}

TEST(Markup, KeepsTextAndReplacesWhatXmlCannotHold) {
  EXPECT_EQ(escaped("<a b=\"&'\">\né€😀"), "&lt;a b=&quot;&amp;&#39;&quot;&gt;\né€😀");
  for (const char* bytes : {"\x1b", "\xff", "\xc0\x80", "\xe2\x82", "\xed\xa0\x80", "\xef\xbf\xbf",
                            "\xf4\x90\x80\x80"}) {
    std::string replaced;
    for (std::size_t i = 0; bytes[i] != 0; ++i) replaced += "\xef\xbf\xbd";
    EXPECT_EQ(escaped(bytes), replaced);
  }
}

}  // namespace
}  // namespace fabric::report
