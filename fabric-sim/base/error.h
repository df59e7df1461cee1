// Failures of the operating system, as exceptions that name what was being done.
#pragma once

#include <cerrno>
#include <string>
#include <system_error>

namespace fabric {

[[noreturn]] inline void throw_errno(const std::string& doing, int code = errno) {
  throw std::system_error(code, std::generic_category(), doing);
}

// Passes a system call's result through, unless it is negative.
template <typename Result>
Result checked(Result result, const char* doing) {
  if (result < 0) {
    const int code = errno;
    throw_errno(doing, code);
  }
  return result;
}

}  // namespace fabric
