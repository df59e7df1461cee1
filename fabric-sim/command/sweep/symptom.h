// How a run went wrong, in words that are the same whenever it goes wrong in the same way: no PIDs,
// addresses or times. Pure.
#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>

#include "command/sweep/recording.h"

namespace fabric::sweep {

enum class Verdict { kNotRun, kPassed, kHandled, kNotReached, kCrash, kHang, kLeak };
inline constexpr auto kVerdictNames = std::to_array<std::string_view>(
    {"not run", "passed", "handled", "not reached", "crash", "hang", "leak"});
constexpr std::string_view name_of(Verdict verdict) {
  return kVerdictNames.at(static_cast<std::size_t>(verdict));
}
constexpr bool is_finding(Verdict verdict) { return verdict >= Verdict::kCrash; }

struct Symptom {
  Verdict verdict = Verdict::kNotRun;
  std::string what;   // "the command died of SIGSEGV"
  std::string after;  // the last trouble that the program was told of: "ibv_reg_mr failed"

  std::string text() const { return after.empty() ? what : what + ", after " + after; }
  // NOLINTNEXTLINE(modernize-use-nullptr): the 0 is in the comparison that the compiler writes.
  auto operator<=>(const Symptom&) const = default;
};

// How many objects were never freed, by node and kind.
using Leaks = std::map<std::pair<std::uint32_t, std::string>, std::int64_t>;
Leaks leaks_of(const Recording& recording);

// Passed, handled, crash or hang.
Symptom ending_of(const Recording& recording);

// The same, or a leak if it ended cleanly and left more than `usual`.
Symptom diagnose(const Recording& recording, const Leaks& usual);

// Whether the record tells a program that something has gone wrong.
bool is_trouble(const trace::Entry& entry);

// Whether the record is of a fault that loses one packet or connection message.
bool loses(const trace::Entry& entry);

// Whether the record is of DAT, rather than of the verbs or rdma_cm.
bool is_dat(const trace::Entry& entry);

}  // namespace fabric::sweep
