#include <gtest/gtest.h>

#include "command/check/collect.h"
#include "command/launch/status.h"
#include "command/launch/words.h"

namespace fabric::check {
namespace {

using trace::Entry;
using trace::Kind;

Suppressions parsed(std::string_view text) {
  Suppressions suppressions;
  suppressions.parse(text, "file");
  return suppressions;
}

std::string complaint_about(std::string_view text) try {
  parsed(text);
  return "";
} catch (const launch::Refusal& refusal) {
  return refusal.what();
}

TEST(Suppressions, PatternsMatchAsTheSanitizersDo) {
  for (const char* pattern :
       {"post", "^post", "all$", "^post_all$", "p*_*l", "^*all", "*", "t*$"}) {
    EXPECT_TRUE(matches(pattern, "post_all")) << pattern;
  }
  for (const char* pattern : {"^ost", "al$", "^post$", "all*post", "Post", "p?st", "all*l$"}) {
    EXPECT_FALSE(matches(pattern, "post_all")) << pattern;
  }
  EXPECT_TRUE(matches("a*b$", "a-b-b"));
  EXPECT_FALSE(matches("*", ""));
}

TEST(Suppressions, ALineNamesAKindAndAFunctionAFileOrAModule) {
  const stacks::Frames frames{{"inner"}, {"net::post", "/src/client.cc", 7, "/lib/libnet.so.1"}};
  for (const char* text : {"small-cq:net::post", "small-cq:client.cc", "*:libnet.so"}) {
    EXPECT_TRUE(parsed(text).covers("small-cq", frames)) << text;
  }
  EXPECT_FALSE(parsed("last-wqe:net::post\nsmall-cq:outer").covers("small-cq", frames));
}

TEST(Suppressions, ReadsAFileAsPeopleSaveIt) {
  for (const char* text :
       {"\xef\xbb\xbfsmall-cq:^f$", "# why\r\n\r\nsmall-cq:^f$\r\n", "# why\rsmall-cq:^f$\r",
        " \tsmall-cq : ^f$ \t\n", "small-cq:^f$ # why"}) {
    EXPECT_TRUE(parsed(text).covers("small-cq", {{"f"}})) << text;
  }
}

TEST(Suppressions, AMistakeIsNamedWithItsLine) {
  EXPECT_TRUE(complaint_about("\n\nsmall-cq").starts_with("file:3: expected KIND:PATTERN"));
  EXPECT_TRUE(complaint_about("#\r\nsmall-cq:").starts_with("file:2: a function, source file"));
  EXPECT_NE(complaint_about("smal-cq:f").find("small-cq"), std::string::npos);
  EXPECT_TRUE(complaint_about({"s\0m\0", 4}).starts_with("file:1: this is not UTF-8"));
  EXPECT_EQ(complaint_about(std::string(Suppressions::kMaxFileSize + 1, '#')),
            "file:1: a suppression file has at most 1 MiB");
}

// A stack is the lines of a.c that it passes through, and each lies in a function of its own.
stacks::Frames lines_in(const Entry& place) {
  stacks::Frames frames;
  for (const std::string& line : launch::split(place.stack, ' ')) {
    frames.push_back({"f" + line, "a.c", std::stoi(line), "/home/a"});
  }
  return frames;
}

struct Records : std::vector<Entry> {
  Records& place(std::uint32_t pid, const char* what, const char* stack) {
    push_back({.kind = Kind::kPlace, .node = 1, .pid = pid, .name = what, .from = 1});
    back().stack = stack;
    return *this;
  }
  Records& finding(std::uint32_t pid, const char* name, const char* status, unsigned conn = 0) {
    push_back({.kind = Kind::kFinding, .node = 1, .pid = pid, .name = name, .status = status});
    back().conn = conn;
    return *this;
  }
  std::string headlines(std::string_view suppressions = "") const {
    const Findings findings = collect(*this, parsed(suppressions), lines_in);
    std::string text;
    for (const Finding& one : findings.shown) text += headline(one) + (one.certain ? "! " : "? ");
    return text + std::to_string(findings.suppressed);
  }
};

TEST(Collect, ProcessesThatWriteAtOnceAreKeptApartAndErrorsComeFirst) {
  Records records;
  records.place(1, "posted", "10").place(2, "posted", "20");
  records.finding(1, "small-cq", "risk").finding(2, "read-depth", "error");
  EXPECT_EQ(records.headlines(), "read-depth at a.c:20! small-cq at a.c:10? 0");
}

TEST(Collect, OnePlaceIsOneFindingAtItsWorst) {
  Records records;
  records.place(1, "posted", "10 50").finding(1, "small-cq", "risk");
  records.place(2, "posted", "10 60").place(2, "noticed", "7").finding(2, "small-cq", "error");
  records.place(1, "posted", "10 70").finding(1, "small-cq", "risk");
  EXPECT_EQ(records.headlines(), "small-cq at a.c:10! 0");
  // One caller's suppression does not hide what another does there.
  EXPECT_EQ(records.headlines("small-cq:f60"), "small-cq at a.c:10? 1");
  EXPECT_EQ(records.headlines("small-cq:f10"), "1");
}

TEST(Collect, AReceiverIsNotBlamedForWhatItsSenderChanged) {
  Records records;
  records.place(2, "posted", "20").finding(2, "receive-buffer-changed", "error", 1);
  records.place(2, "posted", "30").finding(2, "receive-buffer-changed", "error", 2);
  records.place(1, "posted", "10").finding(1, "send-buffer-changed", "risk", 1);
  EXPECT_EQ(records.headlines(),
            "receive-buffer-changed at a.c:30! send-buffer-changed at a.c:10! 0");
  EXPECT_EQ(records.headlines("send-buffer-changed:*"), "receive-buffer-changed at a.c:30! 1");
}

}  // namespace
}  // namespace fabric::check
