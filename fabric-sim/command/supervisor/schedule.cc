#include "command/supervisor/schedule.h"

#include <fmt/core.h>

#include "command/stacks/live.h"
#include "command/stacks/resolver.h"
#include "shared/board/run.h"
#include "shared/schedule/calls.h"
#include "shared/schedule/preemption.h"

namespace fabric::supervisor {

void end_schedule(const board::Run& run, Schedule& schedule) {
  schedule::ask(schedule::Request::kEnd);
  const schedule::State& state = run.board().schedule();
  schedule.digest = fmt::format("{:016x}", state.digest.load());
  schedule.hand_overs = state.hand_overs;
  schedule.escaped = state.escaped;
  schedule.divergence = state.divergence.data();
}

bool explains_preemptions(const launch::Options& options) {
  constexpr std::size_t kMost = 8;
  if (options.preempt.empty()) return false;
  const std::size_t count = schedule::parse_preemptions(options.preempt).size();
  return count != 0 && count <= kMost;
}

PreemptionResult preemption_from(const trace::Entry& entry, bool with_stack) {
  PreemptionResult result{entry.pin, entry.detail, entry.name};
  if (!with_stack) return result;
  for (const stacks::LiveThread& thread :
       stacks::stacks_of(std::array{static_cast<pid_t>(entry.pid)})) {
    if (thread.id != static_cast<pid_t>(entry.thread)) continue;
    result.stack = stacks::essential_frames(stacks::Resolver().resolve(thread.stack));
  }
  return result;
}

std::string preemption_in_words(const PreemptionResult& preemption) {
  const stacks::Frame* const place = stacks::users_frame(preemption.stack);
  const bool adapter = preemption.thread.starts_with("the adapter");
  return fmt::format("{} waits {}{}{}", preemption.thread,
                     preemption.text.substr(preemption.text.rfind(':') + 1),
                     adapter ? "" : " at " + preemption.call,
                     place != nullptr ? ", in " + stacks::in_words(*place) : "");
}

launch::Words schedule_lines(const Schedule& schedule, const launch::Options& options) {
  const std::size_t count = schedule.preemptions.size();
  launch::Words lines;
  if (explains_preemptions(options)) {
    for (const PreemptionResult& one : schedule.preemptions)
      lines.push_back(preemption_in_words(one));
  }
  lines.push_back(fmt::format("digest {}, of {} hand-overs with {} preemption{}", schedule.digest,
                              schedule.hand_overs, count, count == 1 ? "" : "s"));
  return lines;
}

}  // namespace fabric::supervisor
