// How the device turns a request down: with the errno that the kernel would give.
#pragma once

#include <cerrno>
#include <string>

#include "shared/trace/clue.h"

namespace fabric::engine {

struct Refusal {
  int code = EINVAL;
  // Given where an errno alone leaves people guessing. It becomes the failed call's cause.
  std::string why;
  trace::Code cause = "bad-argument";
};

// For what only a broken library could get wrong.
inline void require(bool condition, int code = EINVAL) {
  if (!condition) throw Refusal{code, {}};
}

// The parts are texts and numbers.
template <typename... Parts>
[[noreturn]] void refuse(int code, trace::Code cause, const Parts&... why) {
  throw Refusal{code, trace::words(why...), cause};
}

// Gives the value of the attribute with that name, if it is within its limits.
inline std::uint32_t within(std::string_view name, std::uint32_t value, std::uint32_t most,
                            std::uint32_t least = 0) {
  if (value > most)
    refuse(EINVAL, "over-limit", name, " is ", value, ", and can be at most ", most);
  if (value < least) {
    refuse(EINVAL, "bad-argument", name, " is ", value, ", and must be at least ", least);
  }
  return value;
}

}  // namespace fabric::engine
