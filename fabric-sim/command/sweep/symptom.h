// How a run went wrong, in words that are the same whenever it goes wrong in the same way: no PIDs,
// addresses or times. Pure.
#pragma once

#include <array>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "command/sweep/recording.h"

namespace fabric::sweep {

// clang-format off
enum class Verdict {
  kNotRun, kPassed, kHandled, kNotReached, kCrash, kWrong, kMisuse, kHang, kStuck, kLeak
};
inline constexpr auto kVerdictNames = std::to_array<std::string_view>({
    "not run", "passed", "handled", "not reached", "crash", "wrong", "misuse", "hang", "stuck", "leak"});
// clang-format on
constexpr std::string_view name_of(Verdict verdict) {
  return kVerdictNames.at(static_cast<std::size_t>(verdict));
}
constexpr bool is_finding(Verdict verdict) { return verdict >= Verdict::kCrash; }

struct Symptom {
  Verdict verdict = Verdict::kNotRun;
  std::string what;       // "the command died of SIGSEGV"
  std::string after;      // the last trouble that the program was told of: "ibv_reg_mr failed"
  launch::Words stacks;   // of the threads concerned, each on one line
  bool by_stack = false;  // they would be the same another time, as a running thread's is not

  std::string text() const { return after.empty() ? what : what + ", after " + after; }
  bool operator==(const Symptom&) const = default;
};

// Orders symptoms so that those of one bug are equivalent: they end in the same way and at the same
// place, or where the place is not sure, after the same trouble.
struct ByBug {
  bool operator()(const Symptom& one, const Symptom& other) const;
};

// Passed, handled, crash, hang, or wrong by --verify.
Symptom ending_of(const Recording& recording);

// The threads of the node that had a stack taken, but for libraries' and those of waiting shells.
std::vector<stacks::ThreadStack> own_threads(const Recording& recording, int node);
void add_stacks(std::span<const stacks::ThreadStack> threads, Symptom& symptom);

// "ibv_get_cq_event < await at client.c:22 < main at client.c:70"
std::string on_one_line(std::span<const stacks::Frame> frames);

// "waits in ibv_get_cq_event and rdma_get_cm_event"
std::string waits_in_words(const std::set<std::string>& rdma_calls);

// What the programs of the node were last told had gone wrong; empty if nothing.
std::string last_trouble(const Recording& recording, std::uint32_t node);

bool mentions(std::string_view text, std::initializer_list<std::string_view> parts);

// Whether the record tells a program that something has gone wrong.
bool is_trouble(const trace::Entry& entry);

// Whether the record is of a fault that loses one packet or connection message.
bool loses(const trace::Entry& entry);

// Whether the record is of DAT, rather than of the verbs or rdma_cm.
bool is_dat(const trace::Entry& entry);

}  // namespace fabric::sweep
