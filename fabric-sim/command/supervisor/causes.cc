#include "command/supervisor/causes.h"

#include <algorithm>

namespace fabric::supervisor {
namespace {

void trace_causes(const causes::Causes& all, const trace::Writer& trace) {
  std::uint64_t number = 0;
  for (const causes::Cause& cause : all) {
    ++number;
    for (const causes::Error& error : cause.errors) {
      trace.write({.kind = trace::Kind::kCause,
                   .time = Duration(error.time_ns),
                   .node = error.node,
                   .pid = error.pid,
                   .name = error.kind,
                   .status = error.name,
                   .op = error.text,
                   .conn = error.conn,
                   .value = static_cast<std::int64_t>(error.count),
                   .rule = cause.rule_id,
                   .detail = cause.why,
                   .cause = cause.code,
                   .id = number});
    }
  }
}

}  // namespace

void record_causes(causes::Joiner& joiner, const board::Run& run, Outcome& outcome) {
  // Taken as it is read: the lives of a QP that has no connection share a count.
  const auto count_flushes = [&](const causes::Error& first) -> std::uint64_t {
    auto* count =
        run.board().flushes().find(board::flush_key(first.node, first.conn, first.object));
    return count != nullptr ? count->exchange(0) : 0;
  };
  const causes::Causes all = joiner.finish(count_flushes, outcome.ending == Ending::kTimeout);
  if (!outcome.options.out.empty()) trace_causes(all, run.trace());
  outcome.causes = causes::condensed(all);
}

launch::Words cause_lines(const Outcome& outcome) {
  const bool went_well =
      outcome.status == 0 && std::ranges::none_of(outcome.roles, [](const RoleResult& role) {
        return role.exit && role.exit->status != 0;
      });
  std::vector<std::string_view> awaited;
  for (const launch::Words* words : {&outcome.options.expect, &outcome.options.until}) {
    for (const std::string& word : *words) {
      std::ranges::copy(launch::event_names(word), std::back_inserter(awaited));
    }
  }
  return causes::summary_lines(outcome.causes, went_well, awaited);
}

}  // namespace fabric::supervisor
