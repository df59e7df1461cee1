// How much of each test DAT itself demands. A test cannot be written without saying so.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "harness/check.h"

namespace conformance {

enum Tag {
  kRequired,   // DAT demands this of every provider
  kOptional,   // DAT defines it, but a provider may leave the feature out
  kOurChoice,  // DAT leaves it open, and this is what our provider does
};
const char* name_of(Tag tag);

// Of a test, by its full name. Throws std::logic_error for one that has none.
Tag tag_of(const std::string& test);
bool set_tag(const std::string& test, Tag tag);
Tag present_tag();

// Adds a test at start-up, for those that come from a table.
void add_test(Tag tag, const char* topic, const std::string& name, std::function<void()> body,
              Where where = {});

// Whether the provider is held to more than DAT demands. Ours always is, unless --lenient. In a
// required or optional test, each check of one of our choices stands under this condition.
bool beyond_dat();
inline constexpr std::string_view kOurProvider = "daplrxe";
// Called with the provider's name when an IA has been opened.
void meet_provider(std::string_view name);

// Skips the test if another provider leaves out an optional feature. Ours may leave out none.
void needs(bool offered, const std::string& feature, Where where = {});

}  // namespace conformance

#define SUITE_TEST(tag, topic, name)                                \
  const bool kTagged##topic##name = set_tag(#topic "." #name, tag); \
  GTEST_TEST_(topic, name, topic, testing::internal::GetTypeId<topic>())
#define REQUIRED(topic, name) SUITE_TEST(kRequired, topic, name)
#define OPTIONAL(topic, name) SUITE_TEST(kOptional, topic, name)
#define OUR_CHOICE(topic, name) SUITE_TEST(kOurChoice, topic, name)
