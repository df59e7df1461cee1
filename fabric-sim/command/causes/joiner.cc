// What the three kinds of error have in common: keeping the causes, and finishing them.
#include "command/causes/joiner.h"

#include <fmt/core.h>

#include <algorithm>

#include "command/causes/dat_terms.h"
#include "shared/rules/names.h"
#include "shared/trace/clue.h"

namespace fabric::causes {
namespace {

// Twice as many may be kept, but then only errors that break something.
constexpr std::size_t kMostErrors = 10'000;

// How much an error tells its program.
int rank_of(const Error& error) {
  if (error.is_flush()) return error.is_dat() ? 1 : 0;
  const int rank = error.kind == "completion" ? (error.op == "recv" ? 6 : 7)
                   : error.kind == "event"    ? 5
                   : error.kind == "call"     ? (error.text.starts_with("ibv_") ? 3 : 4)
                                              : 2;
  return error.is_dat() ? 10 + rank : rank;
}

void name_rule(Cause& cause) {
  constexpr std::string_view kStandIn = "a rule";
  const std::string rule = fmt::format("the rule '{}'", cause.rule);
  if (const std::size_t at = cause.why.find(kStandIn); at != std::string::npos) {
    cause.why.replace(at, kStandIn.size(), rule);
  } else {
    cause.why.insert(std::min(cause.why.find("; "), cause.why.size()), ", because of " + rule);
  }
}

}  // namespace

void Joiner::observe(const Entry& entry) {
  using enum trace::Kind;
  if (entry.kind == kRule || entry.kind == kFault) return firings_.observe(entry);
  if (entry.status.ends_with("_SUCCESS") || !is_worth_keeping(entry)) return;
  switch (entry.kind) {
    case kClue: return on_clue(entry);
    case kCompletion: return entry.name == "dat" ? on_dat_completion(entry) : on_completion(entry);
    case kEvent: return on_event(entry);
    case kCall: return on_call(entry);
    default: return;
  }
}

bool Joiner::is_worth_keeping(const Entry& entry) const {
  const std::size_t kept = errors_ + late_.size();
  if (kept < kMostErrors) return true;
  const bool routine = entry.kind == trace::Kind::kCall || entry.name == trace::about::kDrop ||
                       entry.status.find("FLUSH") != std::string::npos;
  return !routine && kept < 2 * kMostErrors;
}

void Joiner::on_clue(const Entry& clue) {
  namespace about = trace::about;
  if (clue.name == about::kRequest) {
    on_request(clue);
  } else if (clue.name == about::kRefusal) {
    on_refusal(clue);
  } else if (clue.name == about::kDiscard) {
    Hearsay& hearsay = hearsay_[{clue.to, clue.peer}];
    (clue.cause == "no-receive" ? hearsay.no_receive : hearsay.silence) = clue;
    hearsay.settled = false;
  } else if (clue.name == about::kDrop) {
    // UD and UC lose messages by design, but no program means a receive to be too short.
    add(open(Reason::of(clue), clue.cause == "short-receive"),
        error_of(clue, fmt::format("a message of QP {:#x} was dropped", clue.object)));
  } else if (clue.name == about::kQp) {
    on_qp_error(clue);
  } else if (clue.name == about::kQueue) {
    const Index cause = process_of(clue).queues[clue.object] = open(Reason::of(clue), true);
    add_event(cause, clue);
  } else if (clue.name == about::kConnection) {
    connection_clues_.insert_or_assign({clue.conn, clue.conn == 0 ? clue.pid : 0, clue.status},
                                       clue);
  } else if (clue.name == about::kCall) {
    threads_[{clue.node, clue.thread}].clue = clue;
  }
}

Joiner::Index Joiner::open(const Reason& reason, bool serious) {
  causes_.push_back(
      {.code = reason.code, .why = reason.why, .serious = serious, .rule_id = reason.rule});
  return causes_.size() - 1;
}

// One firing may forge many errors on a node, which then have one cause.
Joiner::MaybeIndex Joiner::open_forged(const Entry& error) {
  const std::optional<Blame> blame = firings_.forger_of(error);
  if (!blame) return std::nullopt;
  const std::int64_t occasion =
      error.kind == trace::Kind::kCompletion ? error.conn : blame->time.count();
  const auto [known, fresh] = forgeries_.try_emplace({blame->reason.rule, error.node, occasion});
  if (fresh) known->second = open(blame->reason, true);
  return known->second;
}

Error Joiner::error_of(const Entry& entry, std::string text) {
  const bool from_clue = entry.kind == trace::Kind::kClue;
  return {.kind = from_clue ? "device" : std::string(name_of(entry.kind)),
          .name = error_name(entry),
          .text = std::move(text),
          .node = entry.node,
          .pid = entry.pid,
          .conn = entry.conn,
          .time_ns = entry.time.count(),
          .object = entry.object,
          .op = entry.op,
          .expected = from_clue};
}

// What a program is told takes the place of what the clue had foreseen.
void Joiner::add(Index cause, Error error) {
  std::vector<Error>& errors = causes_[cause].errors;
  if (error.conn != 0 && causes_[cause].serious)
    connections_[error.conn].try_emplace(error.node, cause);
  const auto foreseen = std::ranges::find_if(errors, [&](const Error& other) {
    return other.expected && !error.expected && !error.is_flush() && other.pid == error.pid &&
           other.node == error.node && other.object == error.object &&
           (other.name.empty() || other.name == error.name);
  });
  if (foreseen == errors.end()) {
    ++errors_;
    errors.push_back(std::move(error));
    return;
  }
  if (foreseen->kind == "completion") {  // The clue knew the operation.
    error.text = foreseen->text;
    error.op = foreseen->op;
  }
  *foreseen = std::move(error);
}

Joiner::MaybeIndex Joiner::cause_of_connection(const Entry& error, bool either_end) const {
  const auto ends = connections_.find(error.conn);
  if (ends == connections_.end() || ends->second.empty()) return std::nullopt;
  if (const auto own = ends->second.find(error.node); own != ends->second.end()) return own->second;
  return either_end ? MaybeIndex(ends->second.begin()->second) : std::nullopt;
}

const trace::Entry* Joiner::clue_on_connection(const Entry& error, std::string_view event) const {
  const auto found =
      connection_clues_.find({error.conn, error.conn == 0 ? error.pid : 0, std::string(event)});
  return found != connection_clues_.end() ? &found->second : nullptr;
}

void Joiner::settle(const Late& late) {
  const Entry& error = late.error;
  MaybeIndex cause = cause_of_connection(error, false);
  if (!cause) cause = late.likely;
  if (!cause) cause = cause_of_connection(error, true);
  if (!cause) {
    const bool waited = error.name == "DAT_CONNECTION_EVENT_TIMED_OUT";
    const Entry* clue = clue_on_connection(
        error, waited ? "RDMA_CM_EVENT_UNREACHABLE" : "RDMA_CM_EVENT_DISCONNECTED");
    const Reason reason = clue != nullptr ? Reason::of(*clue) : meaning_of(error);
    const bool flush = error.status.find("FLUSH") != std::string::npos;
    cause = reason.code == "unknown" && late.last_resort
                ? *late.last_resort
                : open(firings_.with_rule(reason, error),
                       error.kind == trace::Kind::kEvent ? clue != nullptr : !flush);
  }
  error.kind == trace::Kind::kEvent ? add_event(*cause, error) : add_transfer(*cause, error);
}

void Joiner::polish(Cause& cause) {
  std::ranges::stable_sort(cause.errors, std::greater(), rank_of);
  const auto uses_dat = [&](const Error& error) {
    return processes_[{error.node, error.pid}].uses_dat;
  };
  if (uses_dat(cause.errors.front())) cause.why = in_dat_terms(cause.why);
  for (Error& error : cause.errors) {
    if (uses_dat(error)) error.text = in_dat_terms(error.text);
  }
  cause.rule = firings_.text_of(cause.rule_id);
  if (!cause.rule.empty()) name_rule(cause);
}

Causes Joiner::finish(const FlushCount& count_flushes, bool timed_out) {
  for (const auto& [index, error] : unexplained_) {
    Cause& cause = causes_[index];
    const Reason reason = firings_.with_rule({cause.code, cause.why, cause.rule_id}, error);
    std::tie(cause.code, cause.why, cause.rule_id) = std::tie(reason.code, reason.why, reason.rule);
  }
  for (const Late& late : late_) settle(late);
  blame_full_cr_evds();
  if (timed_out) add_retrying();

  std::erase_if(causes_, [](const Cause& cause) { return cause.errors.empty(); });
  for (Cause& cause : causes_) {
    std::uint64_t seen_by_dat = 0;  // which flushes what it has not yet given to the device, too
    for (Error& error : cause.errors) {
      if (!error.is_flush()) continue;
      error.count = std::max<std::uint64_t>(count_flushes(error), 1);
      (error.is_dat() ? seen_by_dat : cause.flushed) += error.count;
    }
    cause.flushed = std::max(cause.flushed, seen_by_dat);
    polish(cause);
  }
  std::ranges::stable_sort(causes_, {}, [](const Cause& cause) {
    return std::ranges::min(cause.errors, {}, &Error::time_ns).time_ns;
  });
  return std::move(causes_);
}

}  // namespace fabric::causes
