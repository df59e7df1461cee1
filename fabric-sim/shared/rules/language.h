// Rules as text: `ACTION key=value...`.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "shared/rules/rule.h"

namespace fabric::rules {

inline constexpr std::size_t kMaxRuleLength = 1000;

// what() is the cause, then the rule, then a line that points at the word.
class RuleError : public std::invalid_argument {
 public:
  // `word` lies within `rule`.
  RuleError(const std::string& cause, std::string_view rule, std::string_view word);
};

// Throws RuleError.
Rule parse_rule(std::string_view text);

// The one way to write the rule. Parsing it gives the rule back.
std::string format_rule(const Rule& rule);

// The action with the keys that it needs: "delay by=DURATION".
std::string synopsis(Action action);

// The language in brief, for --help.
std::string rule_help();

}  // namespace fabric::rules
