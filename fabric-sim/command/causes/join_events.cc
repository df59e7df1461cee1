// Async events, rdma_cm's events and DAT's.
#include <fmt/core.h>

#include <algorithm>

#include "command/causes/joiner.h"
#include "shared/rules/names.h"

namespace fabric::causes {
namespace {

bool ends_with_any(std::string_view text, std::initializer_list<std::string_view> ends) {
  return std::ranges::any_of(ends, [&](std::string_view end) { return text.ends_with(end); });
}

bool is_calamity(std::string_view event) {
  return ends_with_any(event, {"CQ_ERR", "SRQ_ERR", "DEVICE_FATAL", "DEVICE_REMOVAL"});
}

// DAT has no event of its own for these, only a reason.
bool is_watermark(const trace::Entry& event) {
  constexpr std::int64_t kWatermarkReason =
      2;  // the low one of an SRQ, and the soft high one of an EP
  return event.name == "DAT_ASYNC_ERROR_EP_BROKEN" && event.value == kWatermarkReason;
}

std::string event_text(const trace::Entry& event) {
  const std::string& name = error_name(event);
  const std::string_view brief = rules::short_name(name);
  if (name.starts_with("DAT_CONNECTION_") || name == "DAT_ASYNC_ERROR_EP_BROKEN") {
    return fmt::format("EP {:#x} got {}", event.object, name);
  }
  if (name.starts_with("DAT_")) return "the IA got " + name;
  if (name.starts_with("RDMA_CM_")) {
    return fmt::format("an rdma_cm id got {}{}", brief,
                       event.value != 0 ? fmt::format(" with status {}", event.value) : "");
  }
  if (event.object == 0) return fmt::format("the device raised {}", brief);
  const char* kind = brief.starts_with("CQ") ? "CQ" : brief.starts_with("SRQ") ? "SRQ" : "QP";
  return fmt::format("{} {:#x} got {}", kind, event.object, brief);
}

}  // namespace

void Joiner::on_event(const Entry& event) {
  const std::string& name = event.name;
  if (name.starts_with("DAT_")) {
    process_of(event).uses_dat = true;
    if (is_watermark(event)) return;
    if (name.starts_with("DAT_ASYNC_ERROR_") ||
        ends_with_any(name, {"REJECTED", "ERROR", "BROKEN", "TIMED_OUT", "UNREACHABLE"})) {
      on_dat_error(event);
    }
  } else if (name.starts_with("IBV_")) {
    if (ends_with_any(name, {"_ERR", "_FATAL"})) on_async_error(event);
  } else if (ends_with_any(name, {"ESTABLISHED", "CONNECT_RESPONSE"})) {
    on_established(event);
  } else if (ends_with_any(name, {"ERROR", "UNREACHABLE", "REJECTED", "REMOVAL"}) ||
             (name.ends_with("DISCONNECTED") && event.value != 0)) {
    on_cm_error(event);
  }
}

void Joiner::on_async_error(const Entry& event) {
  Process& process = process_of(event);
  Qp* qp = event.name.starts_with("IBV_EVENT_QP_") ? &qp_of(event) : nullptr;
  MaybeIndex cause;
  if (const auto queue = process.queues.extract(event.object)) {
    cause = queue.mapped();
  } else if (event.forged) {
    // The QPs of a CQ or an SRQ that has failed get a QP_FATAL that no rule asked for.
    const std::optional<Blame> blame = firings_.forger_of(event);
    const bool follows = event.name == "IBV_EVENT_QP_FATAL" && process.calamity &&
                         (!blame || blame->time < process.calamity_time);
    cause = follows ? process.calamity : open_forged(event);
  } else if (qp != nullptr) {
    cause = qp->cause;
  }
  if (!cause && qp != nullptr) return late_.push_back({event, process.calamity});
  if (!cause) cause = open(meaning_of(event), true);
  if (qp != nullptr) qp->cause = cause;
  add_event(*cause, event);
}

void Joiner::on_cm_error(const Entry& event) {
  const bool closing = event.name.ends_with("DISCONNECTED");
  MaybeIndex cause = event.forged ? open_forged(event) : std::nullopt;
  if (!cause && event.name.ends_with("MULTICAST_ERROR")) {
    cause = std::exchange(process_of(event).attaching, std::nullopt);
    if (cause) causes_[*cause].serious = true;
  }
  if (!cause) {
    const Entry* clue =
        clue_on_connection(event, closing ? "RDMA_CM_EVENT_UNREACHABLE" : event.name);
    const Reason reason = clue != nullptr ? Reason::of(*clue) : meaning_of(event);
    cause = open(firings_.with_rule(reason, event), !closing);
    if (reason.code == "rejected" && clue != nullptr) rejecters_[*cause] = {clue->node, clue->pid};
    if (clue == nullptr) unexplained_.emplace_back(*cause, event);
    if (event.conn == 0) connection_clues_.erase({0, event.pid, event.name});
    unconnected_[event.node].push_back(*cause);
  }
  if (!closing) process_of(event).connecting = cause;
  add_event(*cause, event);
}

// A client that tries until its server is up has met nothing serious.
void Joiner::on_established(const Entry& event) {
  for (const Index cause : std::exchange(unconnected_[event.node], {}))
    causes_[cause].serious = false;
  Process& process = process_of(event);
  // An attempt that failed had the same number, if it was between the same QPs.
  std::erase_if(connections_[event.conn], [&](const auto& end) {
    return end.second == process.connecting || !causes_[end.second].serious;
  });
  process.connecting = process.call = std::nullopt;
  if (process.calamity) process.connected_since.insert(event.conn);
  connection_clues_.erase({event.conn, 0, "RDMA_CM_EVENT_UNREACHABLE"});
}

void Joiner::on_dat_error(const Entry& event) {
  Process& process = process_of(event);
  if (event.name == "DAT_ASYNC_ERROR_EVD_OVERFLOW") {
    const auto queue = process.queues.extract(event.object);
    // The provider reports a CQ that it has lost in the same way, and its EVD was never full.
    if (queue && process.calamity_behind(event) && causes_[queue.mapped()].rule_id == 0) {
      causes_[queue.mapped()].errors.clear();
    } else if (queue) {
      return add_event(queue.mapped(), event);
    }
  }
  MaybeIndex likely = process.calamity_behind(event);
  if (ends_with_any(event.name, {"REJECTED", "UNREACHABLE", "COMPLETION_ERROR"})) {
    // At once, since a later attempt may have the same number.
    const MaybeIndex own = cause_of_connection(event, false);
    if (own || process.connecting) return add_event(own ? *own : *process.connecting, event);
  } else if (event.name.ends_with("BROKEN") && event.conn == 0 && !likely) {
    likely = process.transfer;
  }
  const bool of_call = !process.call_passed_on || event.name.ends_with("INTERNAL_ERROR");
  late_.push_back({event, likely, of_call ? process.call : std::nullopt});
}

void Joiner::add_event(Index cause, const Entry& event) {
  Error error = error_of(event, event_text(event));
  error.kind = "event";
  if (is_calamity(error.name)) {
    process_of(event).calamity = cause;
    process_of(event).calamity_time = event.time;
    process_of(event).connected_since.clear();
  }
  add(cause, std::move(error));
}

// A provider rejects a request that its consumer's EVD has no room for, and reports that later.
void Joiner::blame_full_cr_evds() {
  std::map<OnNode, Index> overflows;  // by process
  for (Index i = 0; i < causes_.size(); ++i) {
    const Cause& cause = causes_[i];
    if (cause.code == "evd-overflow" && cause.why.starts_with("a CR EVD") &&
        !cause.errors.empty()) {
      overflows.try_emplace({cause.errors.front().node, cause.errors.front().pid}, i);
    }
  }
  for (const auto& [rejection, process] : rejecters_) {
    std::vector<Error>& errors = causes_[rejection].errors;
    if (!overflows.contains(process) ||
        std::ranges::count(errors, "DAT_CONNECTION_EVENT_NON_PEER_REJECTED", &Error::name) == 0) {
      continue;
    }
    for (Error& error : std::exchange(errors, {})) {
      causes_[overflows[process]].errors.push_back(std::move(error));
    }
  }
}

}  // namespace fabric::causes
