// Scenario files: the options of `fabric-sim run`, saved as TOML.
#pragma once

#include <string>
#include <string_view>

#include "command/launch/options.h"

namespace fabric::scenario {

inline constexpr int kVersion = 2;  // the earlier ones are read too
inline constexpr std::size_t kMaxFileSize = 8 << 20;
inline constexpr std::size_t kMaxLineLength = 16 << 10;

struct Scenario {
  std::string title;
  std::string description;
  launch::Options options;
};

// These throw launch::Refusal, whose message begins "FILE:LINE: ".
Scenario parse(std::string_view text, const std::string& file,
               const launch::Options& defaults = {});
Scenario load(const std::string& file, const launch::Options& defaults = {});
std::string to_toml(const Scenario& scenario);

}  // namespace fabric::scenario
