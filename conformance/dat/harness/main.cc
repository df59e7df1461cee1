// The suite's program. It prints records, one a line with tabs between the fields, which
// `fabric-sim conformance` turns into a report:
//   suite VERSION COUNT      tests follow        absent VERSION   dat.conf has no such entry
//   value ENUMERATION NAME   from the headers    seen GROUP VALUE natural|link|forged
//   test NAME VERDICT MILLISECONDS               said LINE        output of the test that follows
//   end VERSION                                  tag TAG          of the test that follows
#include <dlfcn.h>
#include <fnmatch.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "harness/isolation.h"
#include "harness/names.h"
#include "harness/program.h"
#include "harness/settings.h"
#include "harness/tags.h"

namespace conformance {
namespace {

constexpr const char* kUsage =
    "The DAT conformance suite. `fabric-sim conformance` runs it, and reads its records.\n"
    "  --ia=NAME  --tag=TAG  --timeout-ms=N  --lenient\n"
    "  --filter=GLOB  a test must match each of these\n"
    "  --no-fork  run the tests in this process, for a debugger\n";

struct Selection {
  std::vector<std::string> patterns;
  std::string tag;

  bool has(const std::string& test) const {
    const auto matches = [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), test.c_str(), FNM_EXTMATCH) == 0;
    };
    return (tag == name_of(tag_of(test)) || tag.empty()) && std::ranges::all_of(patterns, matches);
  }
};

std::vector<std::string> tests_matching(const Selection& selection) {
  std::vector<std::string> names;
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  for (int i = 0; i < all.total_test_suite_count(); ++i) {
    const testing::TestSuite& topic = *all.GetTestSuite(i);
    for (int j = 0; j < topic.total_test_count(); ++j) {
      std::string name = std::string(topic.name()) + '.' + topic.GetTestInfo(j)->name();
      if (selection.has(name)) names.push_back(std::move(name));
    }
  }
  return names;
}

bool run_and_print(const std::string& test, std::set<std::string>& known) {
  const auto start = std::chrono::steady_clock::now();
  const Outcome outcome = run_isolated(test);
  const auto elapsed = (std::chrono::steady_clock::now() - start) / std::chrono::milliseconds(1);
  // dat.conf may name a provider that is not installed, which has earned no score.
  if (outcome.verdict == Verdict::kFailed && outcome.output.starts_with("libdat: ") &&
      outcome.output.find("cannot open shared object file") != std::string::npos) {
    throw std::runtime_error(outcome.output.substr(0, outcome.output.find('\n')));
  }

  std::istringstream observations(outcome.observations);
  for (std::string line; std::getline(observations, line);) {
    if (known.insert(line).second) std::cout << line << '\n';
  }
  std::istringstream output(outcome.verdict == Verdict::kPassed ? "" : outcome.output);
  for (std::string line; std::getline(output, line);) std::cout << "said\t" << line << '\n';
  std::cout << "tag\t" << name_of(tag_of(test)) << '\n';
  std::cout << "test\t" << test << '\t' << name_of(outcome.verdict) << '\t' << elapsed << std::endl;
  return outcome.verdict == Verdict::kPassed || outcome.verdict == Verdict::kSkipped;
}

// libibverbs loads every installed driver at its first listing of devices. Done here, the tests
// inherit that; in an emulated guest it is much of a short test's time. No device is opened.
void load_verbs_drivers() {
  void* const library = dlopen("librdmacm.so.1", RTLD_NOW);
  if (!library) return;
  const auto list = reinterpret_cast<void** (*)(int*)>(dlsym(library, "ibv_get_device_list"));
  const auto release = reinterpret_cast<void (*)(void**)>(dlsym(library, "ibv_free_device_list"));
  if (void** const devices = list(nullptr)) release(devices);
}

int run_suite(const Selection& selection) {
  if (!is_listed(kVersion)) {
    std::cout << "absent\t" << kVersion << '\n';
    return 1;
  }
  const std::vector<std::string> tests = tests_matching(selection);
  std::cout << "suite\t" << kVersion << '\t' << tests.size() << '\n';
  for (const Name& name : all_names()) {
    std::cout << "value\t" << name.enumeration << '\t' << name.text << '\n';
  }
  load_verbs_drivers();
  std::set<std::string> known;
  bool passed = !tests.empty();
  for (const std::string& test : tests) passed &= run_and_print(test, known);
  std::cout << "end\t" << kVersion << '\n';
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace conformance

int main(int argc, char** argv) try {
  using namespace conformance;
  Selection selection;
  bool isolated = true;
  std::vector<std::string> role;
  for (const std::string word : std::span(argv + 1, argv + argc)) {
    const std::string value = word.substr(word.find('=') + 1);
    if (word == "--help") return std::cout << kUsage, 0;
    if (word.starts_with("--ia=")) {
      settings.ia = value;
    } else if (word.starts_with("--filter=")) {
      selection.patterns.push_back(value);
    } else if (word.starts_with("--tag=")) {
      selection.tag = value;
    } else if (word.starts_with("--timeout-ms=")) {
      settings.timeout = std::chrono::milliseconds(std::stol(value));
    } else if (word == "--lenient") {
      settings.lenient = true;
    } else if (word == "--no-fork") {
      isolated = false;
    } else {
      role.push_back(word);
    }
  }
  testing::InitGoogleTest();
  end_at_first_failure();
  if (!role.empty()) return play_role(role);
  // Tests keep a send outstanding by posting no receive for it, for however long they need.
  setenv("DAPL_RNR_RETRY", "7", 1);
  if (isolated) return run_suite(selection);
  std::string chosen;
  for (const std::string& test : tests_matching(selection)) chosen += test + ':';
  testing::GTEST_FLAG(filter) = chosen + "none";
  return RUN_ALL_TESTS();
} catch (const std::exception& error) {
  std::cerr << argv[0] << ": " << error.what() << '\n';
  return 2;
}
