// How a run ended, and the file run.json that records it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "command/causes/cause.h"
#include "command/check/finding.h"
#include "command/launch/options.h"
#include "command/stacks/thread_stack.h"
#include "command/supervisor/schedule.h"

namespace fabric::supervisor {

enum class Ending {
  kFinished,     // CMD ended, and so did the roles that the run waits for
  kUntil,        // an --until event was seen
  kTimeout,      // --timeout passed, or an --exact run is in a deadlock
  kInterrupted,  // by a signal to fabric-sim, or by Run::stop()
  kNoServer,     // a role ended before it was ready
  kError,        // our own
};

// How a process ended by itself.
struct Exit {
  int status = 0;         // as a shell has it
  int signal = 0;         // 0 if it exited
  bool injected = false;  // a kill or crash rule did it
};

// "died of SIGSEGV"
std::string exit_in_words(const Exit& exit);
// By a signal that was no rule's doing.
bool crashed(const std::optional<Exit>& exit);

// How a role other than CMD fared, since it last started.
struct RoleResult {
  launch::Role role;
  bool ready = false;
  int restarts = 0;
  std::optional<Exit> exit;  // absent if it never started, or if we stopped it
};

// "listen on port 7471"; or in the past tense, "listened on port 7471".
std::string sign_in_words(const launch::Readiness& ready, bool past);

// Of a process other than the first of a role.
struct Crash {
  int node = 0;
  int pid = 0;       // 0 if it is not known
  std::string name;  // "rping", or "a child of rping" if it started no program of its own
  int signal = 0;
};

// "rping on node 2 died of SIGSEGV"
std::string crash_in_words(const Crash& crash);
std::string signal_name(int signal);

struct RuleResult {
  std::string text;
  std::uint64_t matched = 0;
  std::uint64_t fired = 0;
  bool live = false;  // added during the run, so it need not have fired
};

struct EventResult {
  std::string text;
  std::uint64_t seen = 0;
};

struct Outcome {
  launch::Options options;  // with the seed that was used
  int status = 0;           // what `fabric-sim run` exits with
  Ending ending = Ending::kFinished;
  std::string error;              // with Ending::kError
  std::optional<Exit> command;    // absent if it never started, or if we stopped it
  std::vector<RoleResult> roles;  // the others, in order
  std::vector<Crash> crashes;
  causes::Causes causes;
  std::vector<stacks::ThreadStack> stacks;         // at a timeout, after --linger, and of crashes
  std::optional<int> verified;                     // the status of --verify, if it was run
  std::optional<launch::Environment> environment;  // see launch/steering.h; absent if not known
  std::vector<RuleResult> rules;
  std::vector<EventResult> expected;
  std::vector<EventResult> until;
  std::vector<check::Finding> findings;  // of --check, errors first
  std::size_t suppressed = 0;
  Schedule schedule;                 // with --exact
  std::vector<std::string> remarks;  // for the summary: the back end's, who waited at a timeout
  Duration elapsed{};                // from the start of CMD
};

inline constexpr const char* kOutcomeFile = "run.json";

std::string to_json(const Outcome& outcome);

// Throws launch::Refusal if the text is not an outcome of a version that we read.
Outcome parse_outcome(const std::string& text);

// Those whose signal --expect does not name.
std::vector<Crash> unexpected_crashes(const Outcome& outcome);

// The role that is to blame, or null: the one that ended before it was ready, or else the first
// that the run waited for and that failed.
const RoleResult* failed_role(const Outcome& outcome);

// At a timeout: the role that the run was waiting for. Null if that was CMD.
const RoleResult* overdue_role(const Outcome& outcome);

// "--verify exited with status 1"
std::string verdict_in_words(const Outcome& outcome);

// What `fabric-sim run` exits with.
int exit_status(const Outcome& outcome);

// Why the status is 123, one reason each: none if all that was asked for happened.
std::vector<std::string> shortfalls(const Outcome& outcome);

// The closing lines: what each rule did, why the status is what it is, how to repeat the run.
std::string summary(const Outcome& outcome);

}  // namespace fabric::supervisor
