// usage: verbs_suite [GoogleTest's flags] hardware|strict|rxe|kernel
#include <sys/utsname.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "suite.h"

namespace verbs_suite {
namespace {

Kind expected_kind = Kind::kHardware;

bool choose_kind(std::string_view word) {
  constexpr std::string_view kWords[] = {"hardware", "strict", "rxe", "kernel"};
  const auto* found = std::find(std::begin(kWords), std::end(kWords), word);
  expected_kind = static_cast<Kind>(found - kWords);
  return found != std::end(kWords);
}

// Notes how far the run's trace has got as each test begins, which tells whose each error is.
class TraceMarks : public testing::EmptyTestEventListener {
 public:
  TraceMarks(const char* marks, const char* run) : marks_(marks), trace_(run) {
    trace_ /= "trace.jsonl";
  }

 private:
  void OnTestStart(const testing::TestInfo& test) override {
    std::ofstream(marks_, std::ios::app)
        << file_size(trace_) << ' ' << test.test_suite_name() << '.' << test.name() << '\n';
  }

  std::filesystem::path marks_;
  std::filesystem::path trace_;
};

}  // namespace

Kind kind() { return expected_kind; }

bool on_later_kernel() {
  utsname system{};
  uname(&system);
  return on_kernel() && strverscmp(system.release, "6.2") >= 0;
}

testing::AssertionResult Verbs::raises(ibv_event_type type, const void* object) const {
  const std::optional<ibv_async_event> next = event();
  if (!next) return testing::AssertionFailure() << "no event";
  if (next->event_type == type && next->element.qp == object) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << ibv_event_type_str(next->event_type) << " on " << next->element.qp;
}

testing::AssertionResult Verbs::raises_nothing() const {
  const std::optional<ibv_async_event> next = event(kGlance);
  if (!next) return testing::AssertionSuccess();
  return testing::AssertionFailure() << ibv_event_type_str(next->event_type);
}

testing::AssertionResult Verbs::delivers(const End& from, const End& to) {
  ++from.word();
  to.receive();
  const ibv_wc_status status = from.run(from.work());
  if (status != IBV_WC_SUCCESS) return testing::AssertionFailure() << ibv_wc_status_str(status);
  const ibv_wc arrival = to.received();
  if (arrival.status != IBV_WC_SUCCESS || arrival.byte_len != 64 || to.copy(64) != from.copy(64)) {
    return testing::AssertionFailure() << "what arrived is not what was sent";
  }
  return testing::AssertionSuccess();
}

}  // namespace verbs_suite

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (argc != 2 || !verbs_suite::choose_kind(argv[1])) {
    std::fprintf(stderr, "usage: fabric-sim run -- %s hardware|strict|rxe|kernel\n", argv[0]);
    return 2;
  }
  verbs_suite::leave_out_what_does_not_apply();
  const char* marks = std::getenv("VERBS_SUITE_MARKS");
  const char* run = std::getenv("FABRIC_RUN");
  if (marks != nullptr && run != nullptr) {
    testing::UnitTest::GetInstance()->listeners().Append(new verbs_suite::TraceMarks(marks, run));
  }
  return RUN_ALL_TESTS();
}
