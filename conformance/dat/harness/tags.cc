// Keeps each test's tag, and decides how strictly the present provider is judged.
#include "harness/tags.h"

#include <atomic>
#include <map>

#include "harness/settings.h"

namespace conformance {
namespace {

class TableTest : public testing::Test {
 public:
  explicit TableTest(std::function<void()> body) : body_(std::move(body)) {}
  void TestBody() override { body_(); }

 private:
  std::function<void()> body_;
};

std::map<std::string, Tag>& tags() {
  static std::map<std::string, Tag> all;
  return all;
}

std::atomic<bool> judged_by_dat_alone = false;

}  // namespace

const char* name_of(Tag tag) {
  constexpr const char* kTagNames[] = {"required", "optional", "our-choice"};
  return kTagNames[tag];
}

Tag tag_of(const std::string& test) {
  if (!tags().contains(test)) throw std::logic_error(test + " has no tag; see harness/tags.h");
  return tags().at(test);
}

bool set_tag(const std::string& test, Tag tag) { return tags().emplace(test, tag).second; }

Tag present_tag() {
  const testing::TestInfo* const test = testing::UnitTest::GetInstance()->current_test_info();
  const auto found =
      test ? tags().find(std::string(test->test_suite_name()) + '.' + test->name()) : tags().end();
  return found != tags().end() ? found->second : kOurChoice;
}

void add_test(Tag tag, const char* topic, const std::string& name, std::function<void()> body,
              Where where) {
  set_tag(topic + ('.' + name), tag);
  testing::RegisterTest(
      topic, name.c_str(), nullptr, nullptr, where.file, where.line,
      [body = std::move(body)]() -> testing::Test* { return new TableTest(body); });
}

bool beyond_dat() { return !settings.lenient && !judged_by_dat_alone; }

// The IA `fabric` is ours whatever it calls itself.
void meet_provider(std::string_view name) {
  if (settings.ia != "fabric" && name != kOurProvider && present_tag() != kOurChoice)
    judged_by_dat_alone = true;
}

void needs(bool offered, const std::string& feature, Where where) {
  if (offered) return;
  if (judged_by_dat_alone && present_tag() == kOptional) skip("the provider lacks " + feature);
  fail("the provider lacks " + feature, where);
}

}  // namespace conformance
