// One line of a run's trace. docs/trace.md describes the format.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace fabric::trace {

inline constexpr std::string_view kFileName = "trace.jsonl";
inline constexpr std::string_view kFormat = "fabric-sim-trace";
inline constexpr int kVersion = 2;

enum class Kind : std::uint8_t {
  kRun,         // name: the back end; value: the seed
  kStart,       // name: a role, such as "command"; detail: its command line
  kExit,        // name: likewise; value: its exit status. Or "process", which crashed:
                // status is the signal, and detail its program
  kRule,        // name: "added", "removed" or "released"; rule; detail: the rule
  kFault,       // name: the action; rule; pin; the site's fields
  kListen,      // name: "rdma_cm" or "tcp"; value: the port; detail: the role
  kCall,        // name: a call that failed; status: errno or DAT return type; detail: the subtype
  kEvent,       // name: a DAT, verbs or rdma_cm event; value: its status or reason; object
  kCompletion,  // name: "verbs" or "dat"; status; op; value: the length
  kMessage,     // name: a connection message; from; to
  kState,       // name: "qp", "ep"...; status: the state entered; object
  kWait,        // name: the call that a thread is blocked in; object; detail
  kLeak,        // name: a kind of object never freed; value: how many
  kNote,        // detail: something that the summary should say
  kTruncated,   // name: which records the size limit leaves out from here on
  kClue,        // name: what it is about (clue.h); cause; detail: what this end knows
  kCause,       // The command's verdict on the error or clue with the same time and pid
  kPlace,       // name: what was done there; from: on which node; stack; object: as its finding's
  kFinding,     // name: a kind of misuse (misuse.h); status: "error" or "risk"; detail; object
  kPreemption,  // name: the thread's next call; value: nanoseconds; pin; detail: which thread
  kProgram,     // name: "opens" the device; detail: the program; op: its rank, if it has one.
                // Or "ends"; value: its exit status, or status: the signal
};
inline constexpr auto kKindNames = std::to_array<std::string_view>(
    {"run",       "start",      "exit",    "rule",  "fault",   "listen",     "call",
     "event",     "completion", "message", "state", "wait",    "leak",       "note",
     "truncated", "clue",       "cause",   "place", "finding", "preemption", "program"});
constexpr std::string_view name_of(Kind kind) { return kKindNames[static_cast<std::size_t>(kind)]; }

// Fields that are zero or empty are left out of the line. Events, statuses and errors go by their
// full names (rules/names.h).
template <typename Text>
struct BasicRecord {
  Kind kind = Kind::kNote;
  Duration time{};         // since the run was made; if zero, the writer fills it in
  std::uint32_t node = 0;  // if zero, the writer's own
  std::uint32_t pid = 0;   // likewise
  Text name;
  Text status;
  Text op;
  std::uint32_t conn = 0;
  std::uint32_t from = 0;
  std::uint32_t to = 0;
  std::uint32_t message = 0;
  std::uint32_t packet = 0;
  std::uint32_t attempt = 0;
  std::uint64_t object = 0;  // a handle, address or number that tells objects of one process apart
  std::int64_t value = 0;
  std::uint32_t rule = 0;
  Text pin;             // a rule that repeats exactly this firing
  bool forged = false;  // made up by a rule, rather than produced by the layer that reports it
  Text detail;
  Text stack;                // see stack.h
  Text cause;                // a code of clue.h
  std::uint64_t id = 0;      // a request's wr_id, or DAT's cookie
  std::uint32_t peer = 0;    // the QP at the other end, on node `to`
  std::uint32_t thread = 0;  // the writer fills it in for a call and a clue
  bool passed_on = false;    // a DAT call in which a verbs or rdma_cm call failed

  bool operator==(const BasicRecord&) const = default;
};

using Record = BasicRecord<std::string_view>;  // to write
using Entry = BasicRecord<std::string>;        // as read

}  // namespace fabric::trace
