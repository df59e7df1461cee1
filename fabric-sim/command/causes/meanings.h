// What an error says by itself, for when no clue says more: on a kernel's device, above all.
#pragma once

#include "shared/trace/record.h"

namespace fabric::causes {

// A trace::Clue as it is read back, when its code may be one that we do not know.
struct Reason {
  std::string code = "unknown";
  std::string why;
  std::uint32_t rule = 0;

  static Reason of(const trace::Entry& clue) {
    return {clue.cause.empty() ? "unknown" : clue.cause, clue.detail, clue.rule};
  }
};

// The status of a completion or a call, or the name of an event.
const std::string& error_name(const trace::Entry& error);

Reason meaning_of(const trace::Entry& error);

}  // namespace fabric::causes
