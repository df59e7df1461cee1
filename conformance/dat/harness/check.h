// Checks. Each test has a process to itself, which ends at its first failure: nothing unwinds, so
// a check may stand in any helper or thread.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "harness/abi.h"

namespace conformance {

// As a defaulted last parameter, the place of the call.
struct Where {
  Where(const char* in = __builtin_FILE(), int at = __builtin_LINE()) : file(in), line(at) {}
  const char* file;
  int line;
};

[[noreturn]] void fail(const std::string& why, Where where = {});
[[noreturn]] void skip(const std::string& why);

// Polls until the condition holds, for what DAT announces with no event.
void eventually(const std::function<bool()>& condition, Where where = {});

// A failing DAT_RETURN that a test expects. It must have the error class too.
struct Error {
  static constexpr int kAnySubtype = -1;
  constexpr Error(DAT_RETURN_TYPE its_type, int its_subtype = kAnySubtype)
      : type(its_type), subtype(its_subtype) {}
  DAT_RETURN_TYPE type;
  int subtype;
};

constexpr Error bad_argument(int n) { return {DAT_INVALID_PARAMETER, DAT_INVALID_ARG1 + n - 1}; }
constexpr Error bad_handle(DAT_RETURN_SUBTYPE which) { return {DAT_INVALID_HANDLE, which}; }
constexpr Error bad_state(DAT_RETURN_SUBTYPE why) { return {DAT_INVALID_STATE, why}; }
constexpr Error out_of(DAT_RETURN_SUBTYPE what) { return {DAT_INSUFFICIENT_RESOURCES, what}; }

// What a DAT call returned. Unless the test looks at it, it must be DAT_SUCCESS.
class Result {
 public:
  Result(const char* call, DAT_RETURN status, Where where)
      : call_(call), status_(status), where_(where) {}
  Result(const Result&) = delete;
  Result& operator=(const Result&) = delete;
  ~Result();

  void gives(Error expected);
  // For a test that allows several outcomes, and judges them itself.
  DAT_RETURN_TYPE type();

 private:
  const char* call_;
  DAT_RETURN status_;
  Where where_;
  bool examined_ = false;
};

}  // namespace conformance
