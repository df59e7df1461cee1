#include "shared/schedule/preemption.h"

#include <algorithm>
#include <limits>
#include <stdexcept>

#include "shared/rules/quantity.h"
#include "shared/rules/spelling.h"

namespace fabric::schedule {
namespace {

constexpr std::string_view kNone = "none";

Preemption parse_preemption(std::string_view text) {
  const std::size_t at = text.find_first_not_of("0123456789./");
  const std::size_t colon = text.find(':');
  if (!rules::is_numeric(text) || colon == std::string_view::npos || text[at] != '@') {
    throw std::invalid_argument("'" + std::string(text) +
                                "' is not THREAD@HAND-OVER:TIME, as in 1/2@14:5ms");
  }
  return {std::string(text.substr(0, at)),
          rules::parse_number(text.substr(at + 1, colon - at - 1), 1,
                              std::numeric_limits<std::uint64_t>::max()),
          rules::parse_duration(text.substr(colon + 1))};
}

}  // namespace

std::vector<Preemption> parse_preemptions(std::string_view text) {
  std::vector<Preemption> preemptions;
  if (rules::trimmed(text) == kNone) return preemptions;
  for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    preemptions.push_back(parse_preemption(rules::trimmed(text.substr(start, end - start))));
  }
  return preemptions;
}

std::string format_preemptions(std::span<const Preemption> preemptions) {
  std::string text;
  for (const Preemption& one : preemptions) {
    text += (text.empty() ? "" : ",") + one.thread + '@' + std::to_string(one.hand_over) + ':' +
            rules::format_duration(one.length);
  }
  return text.empty() ? std::string(kNone) : text;
}

}  // namespace fabric::schedule
