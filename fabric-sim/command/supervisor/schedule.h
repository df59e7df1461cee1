// The schedule of an --exact run, as its outcome has it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "command/launch/options.h"
#include "command/stacks/frame.h"
#include "shared/trace/record.h"

namespace fabric::board {
class Run;
}

namespace fabric::supervisor {

struct PreemptionResult {
  std::string text;      // as --preempt takes it
  std::string thread;    // "thread 2 of rping on node 1"
  std::string call;      // that it was about to make
  stacks::Frames stack;  // only if explains_preemptions()
};

struct Schedule {
  std::string digest;
  std::uint64_t hand_overs = 0;
  bool deadlock = false;
  bool escaped = false;    // something happened that the seed does not decide
  std::string divergence;  // of a replay: where it left the recording, and why
  std::vector<PreemptionResult> preemptions;
};

// Tells the scheduler that the rest is cleaning up, and takes its figures.
void end_schedule(const board::Run& run, Schedule& schedule);

// Whether --preempt lists so few that each is shown, with its stack.
bool explains_preemptions(const launch::Options& options);

// To get the stack, call it before the thread runs again.
PreemptionResult preemption_from(const trace::Entry& entry, bool with_stack);

// "thread 2 of rping on node 1 waits 4ms before ibv_post_send, in send_all at client.c:42"
std::string preemption_in_words(const PreemptionResult& preemption);

// For the summary.
launch::Words schedule_lines(const Schedule& schedule, const launch::Options& options);

}  // namespace fabric::supervisor
