// Answers as bytes, and questions put to publishers that answer, keep silent or have gone.
#include <gtest/gtest.h>

#include <thread>

#include "base/scratch_directory.h"
#include "shared/snapshot/catalog.h"
#include "shared/snapshot/publisher.h"
#include "shared/snapshot/survey.h"

namespace fabric::snapshot {
namespace {

using namespace std::chrono_literals;

Layout one_number(std::string name = "jobs") {
  return {std::move(name), 8, {{"id", FABRIC_SIM_NUMBER, 0, 8}}};
}

Publisher::Collect giving(std::uint64_t number) {
  return [number](Table& table) { table.add(number); };
}

class Surveying : public testing::Test {
 protected:
  Survey answered_by(std::initializer_list<Publisher*> publishers) {
    const std::uint32_t before = questions(*run_);
    const std::jthread answering([&] {
      while (questions(*run_) == before) std::this_thread::sleep_for(1ms);
      for (Publisher* publisher : publishers) publisher->answer_if_asked();
    });
    return survey(*run_, 60s);
  }

  ScratchDirectory directory_;
  std::unique_ptr<board::Run> run_ = board::Run::create(directory_.path(), {});
};

TEST(Answer, SurvivesEncodingAndNoPrefixOfATableDoes) {
  const Answer answer{7, {{one_number(), std::string(16, 'x')}}};
  const std::string bytes = encode(answer);
  EXPECT_EQ(decode(bytes), answer);
  for (std::size_t size = 9; size < bytes.size(); ++size) {
    EXPECT_EQ(decode(bytes.substr(0, size)), std::nullopt) << size;
  }
}

TEST(Layout, KeepsItsColumnsInsideTheRecord) {
  for (const Layout& layout : built_in_layouts()) EXPECT_NO_THROW(check_layout(layout));
  for (const Column& column :
       {Column{"id", FABRIC_SIM_NUMBER, 1, 8}, Column{"id", FABRIC_SIM_TEXT, SIZE_MAX, 2},
        Column{"id", FABRIC_SIM_HEX, 0, 4}, Column{"i d", FABRIC_SIM_NUMBER, 0, 8}}) {
    EXPECT_THROW(check_layout({"jobs", 8, {column}}), std::invalid_argument);
  }
}

TEST_F(Surveying, JoinsTheRecordsOfAllWhoPublishASource) {
  Publisher first(*run_);
  Publisher second(*run_);
  first.add(one_number(), giving(1));
  second.add(one_number(), giving(2));
  const Survey all = answered_by({&first, &second});
  ASSERT_NE(all.find("jobs"), nullptr);
  EXPECT_EQ(all.find("jobs")->records<std::uint64_t>(), (std::vector<std::uint64_t>{1, 2}));
  EXPECT_TRUE(all.gaps.empty());
}

TEST_F(Surveying, NeverMixesLayouts) {
  Publisher first(*run_);
  Publisher second(*run_);
  first.add(one_number(), giving(1));
  second.add({"jobs", 8, {{"name", FABRIC_SIM_TEXT, 0, 8}}}, giving(2));
  const Survey all = answered_by({&first, &second});
  EXPECT_EQ(all.find("jobs")->count(), 1U);
  EXPECT_EQ(all.gaps.size(), 1U);
}

TEST_F(Surveying, NamesWhoIsSilentAndDoesNotPassOffAnOldAnswer) {
  Publisher publisher(*run_);
  publisher.add(one_number(), giving(1));
  answered_by({&publisher});
  const Survey later = survey(*run_, 10ms);
  EXPECT_EQ(later.find("jobs"), nullptr);
  EXPECT_EQ(later.gaps.size(), 1U);
}

TEST_F(Surveying, DoesNotWaitForOneThatHasGone) {
  Publisher(*run_).add(one_number(), giving(1));
  EXPECT_TRUE(survey(*run_, 60s).gaps.empty());
}

}  // namespace
}  // namespace fabric::snapshot
