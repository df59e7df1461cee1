// Failed and flushed completions.
#include <fmt/core.h>

#include <algorithm>

#include "command/causes/joiner.h"
#include "shared/rules/names.h"

namespace fabric::causes {
namespace {

std::string failure_text(std::string_view op, const trace::Entry& entry) {
  return fmt::format("{} wr_id={} failed with {}", op.empty() ? "the request" : op, entry.id,
                     rules::short_name(entry.status));
}

bool may_be_the_same(std::uint32_t conn, std::uint32_t other) {
  return conn == other || conn == 0 || other == 0;
}

Reason with_own_facts(Reason reason, const trace::Entry& clue) {
  reason.why += "; " + clue.detail;
  return reason;
}

}  // namespace

// A QP that is reset, or a new one with its number, has another connection.
Joiner::Qp& Joiner::qp_of(const Entry& entry) {
  Qp& qp = qps_[{entry.node, entry.object}];
  if (!may_be_the_same(qp.conn, entry.conn)) qp = {};
  if (entry.conn != 0) qp.conn = entry.conn;
  return qp;
}

void Joiner::on_request(const Entry& clue) {
  const Index cause = cause_of_request(clue);
  Qp& qp = qp_of(clue);
  qp.cause = qp.failures[clue.status] = cause;
  qp.closed.reset();
  qp.flushed = false;
  Error error = error_of(clue, failure_text(clue.op, clue));
  error.kind = "completion";
  add(cause, std::move(error));
}

Joiner::Index Joiner::cause_of_request(const Entry& clue) {
  Hearsay& hearsay = hearsay_[{clue.node, clue.object}];
  hearsay.settled = true;
  if (clue.status == "IBV_WC_RETRY_EXC_ERR") return cause_of_timeout(clue, hearsay);
  if (clue.status == "IBV_WC_RNR_RETRY_EXC_ERR" && hearsay.no_receive) {
    return open(firings_.with_rule(with_own_facts(Reason::of(*hearsay.no_receive), clue), clue),
                true);
  }
  if (!clue.status.starts_with("IBV_WC_REM_") || !hearsay.refusal)
    return open(Reason::of(clue), true);

  const Index refusal = *hearsay.refusal;
  Cause& cause = causes_[refusal];
  const bool own_address_too = clue.value != 0;
  if (clue.cause == "key-local" &&
      (cause.code == "key-unknown" || (cause.code == "key-range" && own_address_too))) {
    cause.code = clue.cause;
    cause.why = clue.detail;
  } else if (cause.code == "short-receive") {
    cause.why += fmt::format(", and the message has {}", clue.value);
  }
  return refusal;
}

Joiner::Index Joiner::cause_of_timeout(const Entry& clue, const Hearsay& hearsay) {
  const bool heard = clue.cause.empty() && hearsay.silence;
  const Reason reason =
      heard ? with_own_facts(Reason::of(*hearsay.silence), clue) : Reason::of(clue);
  // If the other QP had failed, that is where it began, whatever became of it afterwards.
  const auto other = qps_.find({clue.to, clue.peer});
  if (reason.code.starts_with("peer-") && other != qps_.end() && other->second.conn == clue.conn) {
    if (const MaybeIndex cause = other->second.cause) return *cause;
  }
  return open(firings_.with_rule(reason, clue), true);
}

void Joiner::on_refusal(const Entry& clue) {
  const Index cause = open(firings_.with_rule(Reason::of(clue), clue), true);
  hearsay_[{clue.to, clue.peer}].refusal = cause;
  Qp& qp = qp_of(clue);
  qp.cause = cause;
  qp.closed.reset();
  qp.flushed = false;
  if (clue.status.empty()) {
    return add(cause, error_of(clue, fmt::format("QP {:#x} refused the {}", clue.object, clue.op)));
  }
  qp.failures[clue.status] = cause;
  Error error = error_of(clue, failure_text("recv", clue));
  error.kind = "completion";
  error.op = "recv";
  add(cause, std::move(error));
}

void Joiner::on_qp_error(const Entry& clue) {
  Qp& qp = qp_of(clue);
  // What is left over from a failure still has that cause.
  if (clue.cause == "left-over" && (qp.cause || qp.closed)) return;
  qp = {.conn = clue.conn};
  if (clue.cause == "cq-overrun") {
    qp.cause = process_of(clue).calamity;
  } else {
    qp.closed = Reason::of(clue);
  }
}

void Joiner::on_completion(const Entry& error) {
  if (error.status == "IBV_WC_WR_FLUSH_ERR") return on_flush(error);
  Qp& qp = qp_of(error);
  MaybeIndex cause;
  if (error.forged) {
    cause = open_forged(error);
  } else if (const auto foreseen = qp.failures.find(error.status); foreseen != qp.failures.end()) {
    cause = foreseen->second;
  }
  if (!cause) {
    cause = open(firings_.with_rule(meaning_of(error), error), true);
    unexplained_.emplace_back(*cause, error);
  }
  if (error.forged || !qp.cause) qp.cause = cause;
  process_of(error).transfer = cause;
  add_transfer(*cause, error);
}

void Joiner::on_flush(const Entry& error) {
  Qp& qp = qp_of(error);
  if (std::exchange(qp.flushed, true)) return;
  // A rule puts the QP in error before the completion that it has failed is polled.
  if (!qp.cause && !qp.closed && error.conn != 0) qp.cause = open_forged(error);
  if (qp.cause) return add_transfer(*qp.cause, error);

  // librdmacm closes a QP that is rejected, as it does one that is disconnected.
  const Process& process = process_of(error);
  const bool unconnected = error.conn == 0 && (!qp.closed || qp.closed->code == "disconnected");
  MaybeIndex likely = qp.closed ? std::nullopt : process.calamity_behind(error);
  if (!likely && unconnected) likely = process.connecting;
  if (!likely && qp.closed) {
    const Entry* death = clue_on_connection(error, "RDMA_CM_EVENT_DISCONNECTED");
    likely =
        open(firings_.with_rule(death != nullptr ? Reason::of(*death) : *qp.closed, error), false);
  }
  late_.push_back({error, likely});
}

void Joiner::on_dat_completion(const Entry& error) {
  Process& process = process_of(error);
  process.uses_dat = true;
  const bool flush = error.status == "DAT_DTO_ERR_FLUSHED";
  if (flush && !flushed_eps_.emplace(error.pid, error.object, error.conn).second) return;
  MaybeIndex likely = process.calamity_behind(error);
  if (error.conn == 0) likely = flush ? process.connecting : process.transfer;
  late_.push_back({error, likely});
}

void Joiner::add_transfer(Index cause, const Entry& error) {
  if (error.name != "dat") return add(cause, error_of(error, failure_text(error.op, error)));
  // DAT's event does not say what the transfer was, but the completion beneath it may have.
  Error told = error_of(error, "");
  for (const Error& beneath : causes_[cause].errors) {
    const bool same =
        beneath.kind == "completion" && beneath.pid == error.pid && !beneath.is_flush();
    if (same && told.op.empty() && !told.is_flush()) told.op = beneath.op;
  }
  told.text = fmt::format("{} cookie={} on {} {:#x} failed with {}",
                          told.op.empty() ? "the transfer" : told.op, error.id,
                          error.op == "bind" ? "RMR" : "EP", error.object, error.status);
  add(cause, std::move(told));
}

void Joiner::add_retrying() {
  for (const auto& [qp, hearsay] : hearsay_) {
    for (const std::optional<Entry>& clue : {hearsay.no_receive, hearsay.silence}) {
      // Where packets are being lost, a gap in the PSNs is no mismatch.
      if (!clue || hearsay.settled || (clue->cause == "psn-mismatch" && firings_.any_on_link()))
        continue;
      Entry from_sender = *clue;
      from_sender.to = clue->node;
      add(open(firings_.with_rule(Reason::of(*clue), from_sender), false),
          error_of(*clue, fmt::format("a request from QP {:#x} of node {} had to be sent again",
                                      qp.second, qp.first)));
    }
  }
}

}  // namespace fabric::causes
