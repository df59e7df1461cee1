// Calls that failed, and posts that were refused.
#include <fmt/core.h>

#include <algorithm>

#include "command/causes/joiner.h"

namespace fabric::causes {

// If the call only passes on a failure that is known already.
Joiner::MaybeIndex Joiner::cause_beneath(const Entry& error, const Thread& thread) {
  const bool known = thread.failure && causes_[thread.cause].code != "unknown";
  if (error.passed_on) return known ? MaybeIndex(thread.cause) : std::nullopt;
  if (!error.name.starts_with("rdma_") || thread.clue) return std::nullopt;
  if (known && thread.failure->name.starts_with("ibv_") && thread.failure->status == error.status &&
      error.time - thread.failure->time < kLongestLag) {
    return thread.cause;
  }
  // The call on a synchronous id fails with what would have been its event.
  const bool waited = error.name == "rdma_connect" || error.name.starts_with("rdma_resolve_") ||
                      error.name == "rdma_create_ep" || error.name == "rdma_accept";
  return waited ? std::exchange(process_of(error).connecting, std::nullopt) : std::nullopt;
}

void Joiner::on_call(const Entry& error) {
  Process& process = process_of(error);
  const bool dat = error.name.starts_with("dat_");
  process.uses_dat |= dat;
  if (error.status == "DAT_TIMEOUT_EXPIRED" && !error.forged) return;

  Thread& thread = threads_[{error.node, error.thread}];
  if (thread.clue && !thread.clue->status.empty() && thread.clue->status != error.status) {
    thread.clue.reset();
  }
  MaybeIndex cause;
  if (!error.forged) cause = cause_beneath(error, thread);
  std::optional<Reason> reason;
  if (error.forged) {
    // Calls fail without a firing once a rule has taken the device away.
    const std::optional<Blame> blame = firings_.forger_of(error);
    const bool lost = process.calamity && causes_[*process.calamity].code == "device-lost";
    if (lost && (!blame || blame->time < process.calamity_time)) cause = process.calamity;
    if (blame) reason = blame->reason;
  } else if (thread.clue) {
    reason = firings_.with_rule(Reason::of(*thread.clue), error);
  }

  const std::string likeness = error.name + error.status + error.detail;
  const auto earlier = process.calls.find(likeness);
  if (!cause && earlier != process.calls.end()) {
    // A program may spin on these, so their clue is not written again.
    const bool spins = dat || error.name.starts_with("ibv_post_");
    const Cause& last = causes_[earlier->second];
    const Reason now = reason.value_or(meaning_of(error));
    if ((spins && !reason) || (now.why == last.why && now.rule == last.rule_id))
      cause = earlier->second;
  }
  if (!cause) {
    const Reason found = reason.value_or(meaning_of(error));
    cause = open(found, reason && found.code == "evd-overflow");
  }
  process.calls[likeness] = *cause;
  thread = {.failure = error, .cause = *cause};
  if (error.name == "ibv_attach_mcast") process.attaching = cause;
  process.call_passed_on |= error.passed_on;
  if (!dat && (error.forged || error.name.starts_with("rdma_"))) {
    process.call = cause;
    process.call_passed_on = false;
  }

  const std::string status = error.status.empty() ? std::to_string(error.value) : error.status;
  Error told = error_of(error, fmt::format("{} failed with {}", error.name, status));
  std::vector<Error>& errors = causes_[*cause].errors;
  const auto same = std::ranges::find_if(
      errors, [&](const Error& other) { return other.pid == told.pid && other.text == told.text; });
  if (same == errors.end()) return add(*cause, std::move(told));
  ++same->count;
  if (same == errors.begin()) ++causes_[*cause].repeats;
}

}  // namespace fabric::causes
