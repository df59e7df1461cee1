// The actions `fail` and `stall`, and the record of calls that fail.
#include "interposer/calls.h"

#include <dat2/udat.h>

#include <thread>

#include "interposer/verbs/device_faults.h"
#include "shared/rules/names.h"
#include "shared/schedule/calls.h"

namespace fabric::interposer {
namespace {

using namespace std::chrono_literals;

std::uint32_t usual_failure(CallInfo call) {
  if (call.convention != Convention::kDat) return call.acquires ? ENOMEM : EIO;
  return call.acquires ? DAT_INSUFFICIENT_RESOURCES : DAT_INTERNAL_ERROR;
}

// A program may spin on a call that keeps failing, such as a post to a full queue. The trace takes
// a few of those each second, and any failure that differs from the one before it.
bool floods(CallInfo call, std::uint32_t code) {
  constexpr unsigned kEachSecond = 20;
  struct Streak {
    rules::Call call;
    std::uint32_t code;
    Instant since;
    unsigned length;
  };
  static constinit thread_local Streak streak{};

  const Instant now = Clock::now();
  if (streak.call != call.id || streak.code != code || now - streak.since > 1s) {
    streak = {call.id, code, now, 0};
  }
  return ++streak.length > kEachSecond;
}

bool is_named(rules::Call call) {
  board::Board& board = run().board();
  const std::uint32_t generation = board.generation();
  const auto index = static_cast<std::size_t>(call);
  static constinit std::array<std::atomic<std::uint32_t>, unnamed_in.size()> named_in{};
  if (named_in[index] == generation + 1) return true;

  bool named = false;
  for (board::RuleId id = 1; id <= board.rules().size() && !named; ++id) {
    const board::RuleSlot* slot = board.rules().find(id);
    named = slot != nullptr && slot->live() && slot->point == rules::Point::kCall &&
            slot->rule.where.call.has(index) && slot->rule.where.node.has(run().node());
  }
  if (named || !board.settings().exact) (named ? named_in : unnamed_in)[index] = generation + 1;
  return named;
}

// The device hands over after a poll, when it knows that there was nothing.
void hand_over_before(CallInfo call) {
  using enum schedule::Request;
  if (call.convention == Convention::kNegated || call.id == rules::call_named("malloc")) return;
  schedule::hand_over(run().board().schedule(), call.acquires ? kWork : kCall,
                      rules::name_of(call.id));
}

}  // namespace

rules::Site site_at(rules::Point point, const board::Connection& link) {
  return {.point = point, .node = run().node(), .conn = link.number, .side = link.side};
}

std::uint32_t provoke(CallInfo call, const board::Connection& link) {
  if (run().settings().exact) hand_over_before(call);
  if (call.needs_device && device_lost()) {
    return rules::name_of(call.id).starts_with("rdma_") ? ENODEV : EIO;
  }
  if (!may_be_provoked(run(), call.id) || !is_named(call.id)) return 0;

  rules::Site site = site_at(rules::Point::kCall, link);
  site.call = call.id;
  std::uint32_t code = 0;
  for (const board::Firing& firing : run().decide(site)) {
    const rules::Rule& rule = *firing.rule;
    if (rule.action == rules::Action::kStall) std::this_thread::sleep_for(rule.by);
    if (rule.action == rules::Action::kFail && code == 0) {
      code = rule.code != 0 ? rule.code : usual_failure(call);
    }
  }
  return code;
}

void record_failure(CallInfo call, trace::Record record, std::uint32_t code) {
  const bool dat = call.convention == Convention::kDat;
  const bool nothing_yet = dat ? code == DAT_QUEUE_EMPTY : code == EAGAIN;
  if (nothing_yet && !record.forged) return;
  ++failed_calls;
  if (floods(call, code)) return;

  record.kind = trace::Kind::kCall;
  record.name = rules::name_of(call.id);
  record.status =
      rules::name_of(dat ? rules::Vocabulary::kDatReturn : rules::Vocabulary::kErrno, code);
  if (record.status.empty()) record.value = code;
  run().trace().write(record);
}

}  // namespace fabric::interposer
