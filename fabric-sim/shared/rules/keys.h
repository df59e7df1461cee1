// The table of keys: how each `key=value` of a rule is read, written and explained.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "shared/rules/rule.h"

namespace fabric::rules {

enum class Role : std::uint8_t { kParameter, kSelector, kSchedule };

struct Codec {
  void (*read)(Rule& rule, std::string_view value);  // throws std::invalid_argument
  std::string (*write)(const Rule& rule);
};

struct KeyInfo {
  Key key;
  std::string_view name;
  Role role;
  std::string_view placeholder;
  std::string_view summary;
  Codec codec;
};

// In the order in which a rule is written.
std::span<const KeyInfo> keys();

}  // namespace fabric::rules
