#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <thread>

#include "base/scratch_directory.h"
#include "shared/trace/line.h"
#include "shared/trace/reader.h"
#include "shared/trace/writer.h"

namespace fabric::trace {
namespace {

using namespace std::chrono_literals;

class Trace : public testing::Test {
 protected:
  Trace() { Writer::create(path_); }

  Writer writer(Level level = Level::kDetail) { return {path_, budget_, level, Clock::now(), 7}; }
  void append(const std::string& text) { std::ofstream(path_, std::ios::app) << text; }
  std::string complaint() {
    try {
      read_all(path_);
    } catch (const FormatError& error) {
      return std::string(error.what()).substr(path_.size());
    }
    return "accepted";
  }

  ScratchDirectory directory_;
  std::string path_ = directory_.path() + "/trace.jsonl";
  Budget budget_{.limit = 1 << 20};
};

TEST_F(Trace, ReadsVersion1) {
  const std::vector<Entry> entries = read_all(SAMPLES "/version1.jsonl");
  ASSERT_EQ(entries.size(), 4U);
  EXPECT_EQ(entries[1],
            (Entry{.kind = Kind::kFault,
                   .time = 2500us,
                   .node = 1,
                   .pid = 41,
                   .name = "drop",
                   .op = "send",
                   .conn = 1,
                   .from = 1,
                   .to = 2,
                   .message = 3,
                   .packet = 4,
                   .attempt = 1,
                   .rule = 1,
                   .pin = "drop from=1 to=2 conn=1 op=send message=3 packet=4 attempt=1"}));
  EXPECT_TRUE(entries[2].forged);
  const std::string_view broken[] = {"DAT_CONNECTION_EVENT_BROKEN"};
  const std::string_view exhausted[] = {"IBV_WC_RETRY_EXC_ERR"};
  EXPECT_TRUE(reports(entries[2], exhausted));
  EXPECT_TRUE(reports(entries[3], broken));
  EXPECT_FALSE(reports(entries[3], exhausted));
}

TEST_F(Trace, ReadsVersion2) {
  const std::vector<Entry> entries = read_all(SAMPLES "/version2.jsonl");
  ASSERT_GE(entries.size(), 3U);
  EXPECT_EQ(std::tuple(entries[0].kind, entries[0].cause, entries[0].peer),
            std::tuple(Kind::kClue, "key-dead", 65536U));
  EXPECT_EQ(entries[1].id, 7U);
  EXPECT_EQ(std::tuple(entries[2].kind, entries[2].time),
            std::tuple(Kind::kCause, entries[1].time));
}

TEST_F(Trace, WritesOnlyTheFieldsThatAreSet) {
  EXPECT_EQ(
      Line({.kind = Kind::kEvent,
            .time = 5ns,
            .node = 2,
            .name = "X",
            .object = ~std::uint64_t{0},
            .value = -110,
            .forged = true})
          .text(),
      R"({"time":5,"kind":"event","node":2,"name":"X","object":18446744073709551615,"value":-110,"forged":true})"
      "\n");
}

TEST_F(Trace, AnyTextStaysText) {
  writer().write({.detail = "\"},{\\ \n\x01 é€😀 \xff\xed\xa0\x80\xc3"});
  const Entry entry = read_all(path_).at(0);
  EXPECT_EQ(entry.detail, "\"},{\\ \n\x01 é€😀 \ufffd\ufffd\ufffd\ufffd\ufffd");
  EXPECT_EQ(entry.node, 7U);
  EXPECT_EQ(entry.pid, static_cast<std::uint32_t>(::getpid()));
}

TEST_F(Trace, TheLargestRecordIsStillOneWholeLine) {
  const std::string text(5000, '\x01');
  const std::uint32_t most = ~0U;
  const Line line({Kind::kCompletion, Duration::max(), most, most, text, text, text, most, most,
                   most, most, most, most, ~std::uint64_t{0}, INT64_MIN, most, text, true, text});
  EXPECT_TRUE(line.text().ends_with("}\n"));
  EXPECT_TRUE(parse_entry(line.text()).detail.ends_with("\x01..."));
}

TEST_F(Trace, OnlyAnObjectWithFieldsOfTheRightTypesIsARecord) {
  EXPECT_EQ(parse_entry(R"( {"later":{"node":1,"a":[2]},"node":3,"kind":"note"} )").node, 3U);
  for (const char* field :
       {R"("node":4294967296)", R"("node":1.5)", R"("node":"1")", R"("node":true)", R"("node":[1])",
        R"("name":1)", R"("name":null)", R"("forged":1)", R"("value":9223372036854775808)",
        "\"name\":\"\xff\""}) {
    EXPECT_THROW(parse_entry(std::string(R"({"kind":"note",)") + field + "}"), FormatError)
        << field;
  }
  using namespace std::string_literals;
  for (const std::string& line : {""s, "1"s, R"([{"kind":"note"}])"s, "{\"kind\":\"note\"}\0x"s,
                                  "{\"a\":\"\xf0"s, "{\"a\":" + std::string(60000, '[')}) {
    EXPECT_THROW(parse_entry(line), FormatError) << line;
  }
}

TEST_F(Trace, WritersDoNotInterleave) {
  const auto write_many = [this](std::string_view name) {
    for (int i = 0; i < 500; ++i) writer().write({.name = name, .value = i});
  };
  std::thread other(write_many, "other");
  write_many("one");
  other.join();
  std::map<std::string, int> next;
  for (const Entry& entry : read_all(path_)) ASSERT_EQ(entry.value, next[entry.name]++);
  EXPECT_EQ(next, (std::map<std::string, int>{{"one", 500}, {"other", 500}}));
}

TEST_F(Trace, FloodsLeaveRoomForTheEndOfTheStory) {
  budget_.limit = 8000;
  for (int i = 0; i < 500; ++i) writer().write_detail({.kind = Kind::kState});
  for (int i = 0; i < 500; ++i) writer().write({.kind = Kind::kFault});
  writer().write({.kind = Kind::kEvent, .name = "last"});
  EXPECT_EQ(read_all(path_).back().name, "last");
  for (int i = 0; i < 500; ++i) writer().write({.kind = Kind::kEvent});
  EXPECT_LT(budget_.used, 8200U);
  EXPECT_EQ(std::ranges::count(read_all(path_), Kind::kTruncated, &Entry::kind), 3);
}

TEST_F(Trace, DetailsAreLeftOutByDefault) {
  writer(Level::kRare).write_detail({});
  EXPECT_TRUE(read_all(path_).empty());
}

TEST_F(Trace, AFailedWriteIsRememberedAndKeepsErrno) {
  const Writer full("/dev/full", budget_, Level::kRare, {}, 1);
  errno = EAGAIN;
  full.write({});
  EXPECT_EQ(errno, EAGAIN);
  EXPECT_EQ(budget_.error, ENOSPC);
}

TEST_F(Trace, AFollowerWaitsForTheRestOfALine) {
  writer().write({.name = "skipped"});
  append(R"({"kind":"note",)");
  Follower follower(path_);
  follower.skip();
  EXPECT_FALSE(follower.next(Clock::now() + 1ms));
  std::thread finisher([this] {
    append(R"("name":"whole","later":[1]})"
           "\n");
  });
  EXPECT_EQ(follower.next(Clock::now() + 60s).value_or(Entry{}).name, "whole");
  finisher.join();
}

TEST_F(Trace, DamageIsReportedWithItsLine) {
  append("{\"kind\":\"note\"}\n{\"kind\":\"note\",\"node\":-1}\n");
  EXPECT_EQ(complaint(), ":3: \"node\" has a value of the wrong type or size");
  std::ofstream(path_) << R"({"format":"fabric-sim-trace","version":3})"
                          "\n";
  EXPECT_EQ(complaint(), ":1: the trace has version 3, and this fabric-sim reads versions 1 to 2");
  std::ofstream(path_) << "hello\n";
  EXPECT_EQ(complaint(), ":1: the line is not a JSON object");
  std::ofstream(path_) << "";
  EXPECT_EQ(complaint(), ":1: this is not a trace of fabric-sim");
}

}  // namespace
}  // namespace fabric::trace
