// What the command line chose. Fixed before the first test starts.
#pragma once

#include <chrono>
#include <string>

namespace conformance {

struct Settings {
  std::string ia = "fabric";
  std::chrono::milliseconds timeout{60'000};  // for one test
  // Makes beyond_dat() false for every provider and test.
  bool lenient = false;

  // How long to wait for something that should happen. Only a failing test waits so long.
  std::chrono::microseconds patience() const { return timeout / 2; }
};

inline Settings settings;

// How long to watch for something that should not happen, in microseconds.
inline constexpr unsigned kMoment = 15'000;

}  // namespace conformance
