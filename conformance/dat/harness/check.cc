// Reports to GoogleTest, whose listener in isolation.cc then ends the process.
#include "harness/check.h"

#include <gtest/gtest.h>

#include <thread>

#include "harness/names.h"
#include "harness/settings.h"
#include "harness/tags.h"

namespace conformance {
namespace {

// DAT's two ways to say that a feature is left out.
void skip_if_left_out(const char* call, DAT_RETURN status, Where where) {
  if (beyond_dat() || present_tag() != kOptional) return;
  const DAT_RETURN type = DAT_GET_TYPE(status);
  needs(type != DAT_MODEL_NOT_SUPPORTED && type != DAT_GET_TYPE(DAT_NOT_IMPLEMENTED),
        std::string(call) + ", which gave " + describe_return(status), where);
}

}  // namespace

void fail(const std::string& why, Where where) {
  GTEST_MESSAGE_AT_(where.file, where.line, why.c_str(), testing::TestPartResult::kFatalFailure);
  std::abort();
}

void skip(const std::string& why) {
  [&] { GTEST_SKIP() << why; }();
  std::abort();
}

void eventually(const std::function<bool()>& condition, Where where) {
  const auto deadline = std::chrono::steady_clock::now() + settings.patience();
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) fail("this never came true", where);
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
}

Result::~Result() {
  if (!examined_ && status_ != DAT_SUCCESS) {
    skip_if_left_out(call_, status_, where_);
    fail(std::string(call_) + " gave " + describe_return(status_), where_);
  }
}

void Result::gives(Error expected) {
  const bool any_subtype = expected.subtype == Error::kAnySubtype;
  const DAT_RETURN wanted = DAT_CLASS_ERROR | expected.type | (any_subtype ? 0 : expected.subtype);
  const DAT_RETURN compared = !beyond_dat() ? DAT_TYPE_MASK
                              : any_subtype ? ~DAT_RETURN{DAT_SUBTYPE_MASK}
                                            : ~DAT_RETURN{0};
  examined_ = true;
  if ((status_ & compared) != (wanted & compared)) {
    skip_if_left_out(call_, status_, where_);
    fail(std::string(call_) + " gave " + describe_return(status_) + ", not " +
             describe_return(wanted),
         where_);
  }
}

DAT_RETURN_TYPE Result::type() {
  examined_ = true;
  return static_cast<DAT_RETURN_TYPE>(DAT_GET_TYPE(status_));
}

}  // namespace conformance
