// How the device turns a request down: with the errno that the kernel would give.
#pragma once

#include <cerrno>
#include <string>

namespace fabric::engine {

struct Refusal {
  int code = EINVAL;
  // Given where an errno alone leaves people guessing. The run's summary then shows it.
  std::string why;
};

inline void require(bool condition, int code = EINVAL) {
  if (!condition) throw Refusal{code, {}};
}

}  // namespace fabric::engine
