// The C API's calls on the run and its rules.
#include <fabric-sim/api.h>

#include <algorithm>

#include "api/boundary.h"
#include "shared/rules/language.h"
#include "shared/rules/names.h"

using fabric::api::Failure;
using fabric::api::in_run;
using fabric::board::RuleSlot;
using fabric::board::Run;

namespace {

// Only a rule's first firing wakes those who wait.
constexpr auto kRecountInterval = std::chrono::milliseconds(2);

fabric::rules::Rule acceptable_rule(const Run& run, const char* text) {
  const auto rule = fabric::rules::parse_rule(fabric::api::text_argument(text, "the rule"));
  if (const std::string why = refusal(rule, run.settings().backend); !why.empty())
    throw Failure(EOPNOTSUPP, why);
  fabric::board::check_rule(rule, run.settings());
  return rule;
}

const RuleSlot& known_rule(const Run& run, int id) {
  const RuleSlot* const slot = run.board().rules().find(id);
  if (slot == nullptr) throw Failure(ENOENT, "there is no rule " + std::to_string(id));
  return *slot;
}

Failure removed(int id) { return {ENOENT, "rule " + std::to_string(id) + " has been removed"}; }

int change_rule(int id, bool (Run::*change)(fabric::board::RuleId) const) {
  return in_run([&](const Run& run) {
    const RuleSlot& slot = known_rule(run, id);
    if (!(run.*change)(id)) throw removed(id);
    run.settle(slot.rule);
    return 0;
  });
}

}  // namespace

int fabric_sim_node() {
  return in_run([](const Run& run) { return static_cast<int>(run.node()); });
}

const char* fabric_sim_backend() {
  const Run* const run = Run::current();
  return run == nullptr ? nullptr : name_of(run->settings().backend).data();
}

int fabric_sim_connections() {
  return in_run([](const Run& run) { return static_cast<int>(run.board().connections().count()); });
}

int fabric_sim_check(const char* rule) {
  return in_run([&](const Run& run) {
    acceptable_rule(run, rule);
    return 0;
  });
}

int fabric_sim_add(const char* rule) {
  return in_run([&](const Run& run) {
    const auto parsed = acceptable_rule(run, rule);
    const auto id = run.add_rule(parsed);
    run.settle(parsed);
    return static_cast<int>(id);
  });
}

int fabric_sim_release(int rule) { return change_rule(rule, &Run::release_rule); }

int fabric_sim_remove(int rule) { return change_rule(rule, &Run::remove_rule); }

int fabric_sim_counts(int rule, uint64_t* matched, uint64_t* fired) {
  return in_run([&](const Run& run) {
    const RuleSlot& slot = known_rule(run, rule);
    run.settle(slot.rule);
    if (matched != nullptr) *matched = slot.matched;
    if (fired != nullptr) *fired = slot.fired;
    return 0;
  });
}

int fabric_sim_wait_fired(int rule, uint64_t times, int timeout_ms) {
  return in_run([&](const Run& run) {
    const RuleSlot& slot = known_rule(run, rule);
    const fabric::Instant deadline = fabric::api::deadline_after(timeout_ms);
    for (;;) {
      const bool live = slot.live();  // asked first, so that a removed rule's count is its last
      run.settle(slot.rule);
      const std::uint32_t seen = run.board().generation();
      const std::uint64_t fired = slot.fired;
      if (fired >= times) return 0;
      if (!live) throw removed(rule);
      const fabric::Instant now = fabric::Clock::now();
      if (now >= deadline) {
        throw Failure(ETIMEDOUT, "'" + format_rule(slot.rule) + "' fired " + std::to_string(fired) +
                                     " of " + std::to_string(times) + " times within " +
                                     std::to_string(timeout_ms) + " ms");
      }
      run.board().wait_for_change(seen, std::min(deadline, now + kRecountInterval));
    }
  });
}
