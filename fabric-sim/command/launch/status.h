// The command's own exit statuses, and the error that stops it before anything has started.
#pragma once

#include <stdexcept>

namespace fabric::launch {

inline constexpr int kMisused = 122;  // --check found an error
inline constexpr int kUnmet = 123;  // a rule never fired, an event was not seen, a process crashed
inline constexpr int kTimedOut = 124;
inline constexpr int kOwnError = 125;
inline constexpr int kCannotExecute = 126;
inline constexpr int kNotFound = 127;
inline constexpr int kSignalled = 128;  // plus the signal's number

// main() prints the message of any exception after "fabric-sim: ", and exits with kOwnError.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace fabric::launch
