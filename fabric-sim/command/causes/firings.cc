#include "command/causes/firings.h"

#include <algorithm>

#include "shared/rules/language.h"
#include "shared/rules/names.h"
#include "shared/trace/clue.h"

namespace fabric::causes {
namespace {

using rules::Action;

// Where the firing must have been, seen from the error.
enum class Near : std::uint8_t { kNode, kConnection, kEnd, kOtherNode, kAnywhere };

struct Suspect {
  std::string_view error;  // how its name begins; or the code that it has so far
  Action action;
  Near near;
  trace::Code code;
  std::string_view why;
};

// clang-format off
constexpr auto kForgers = std::to_array<Suspect>({
    {"IBV_WC_", Action::kFailCompletion, Near::kEnd, "forged", "a rule made the failure up"},
    {"IBV_EVENT_CQ_ERR", Action::kOverrunCq, Near::kNode, "cq-overrun", "a rule overran the CQ"},
    {"IBV_EVENT_PORT_ERR", Action::kPortDown, Near::kNode, "port-down", "a rule took the port down"},
    {"IBV_EVENT_DEVICE_FATAL", Action::kRemoveDevice, Near::kNode, "device-lost", "a rule removed the device"},
    {"IBV_EVENT_DEVICE_FATAL", Action::kEvent, Near::kAnywhere, "device-lost", "a rule made the device fail"},
    {"IBV_EVENT_", Action::kEvent, Near::kAnywhere, "forged", "a rule made the event up"},
    {"RDMA_CM_EVENT_DEVICE_REMOVAL", Action::kRemoveDevice, Near::kNode, "device-lost", "a rule removed the device"},
    {"RDMA_CM_EVENT_REJECTED", Action::kReject, Near::kConnection, "forged", "a rule rejected the request"},
    {"RDMA_CM_EVENT_", Action::kCmEvent, Near::kAnywhere, "forged", "a rule made the event up"},
    {"", Action::kFail, Near::kNode, "forged", "a rule failed the call without making it"},
});

// Without a sentence, the clue's own stays, and the rule is named after it.
constexpr auto kAccomplices = std::to_array<Suspect>({
    {"key-unknown", Action::kRevokeKey, Near::kConnection, "key-revoked", "a rule had revoked its rkey"},
    {"key-dead", Action::kRevokeKey, Near::kConnection, "key-revoked", "a rule had revoked its rkey"},
    {"no-receive", Action::kStarveRecv, Near::kOtherNode, "no-receive", ""},
    {"port-down", Action::kPortDown, Near::kAnywhere, "port-down", ""},
    {"peer-gone", Action::kKill, Near::kOtherNode, "peer-gone", ""},
    {"peer-gone", Action::kCrash, Near::kOtherNode, "peer-gone", ""},
    {"no-answer", Action::kPartition, Near::kAnywhere, "packet-loss", ""},
    {"no-answer", Action::kDropCm, Near::kAnywhere, "packet-loss", ""},
    {"no-answer", Action::kPortDown, Near::kAnywhere, "port-down", ""},
    {"no-answer", Action::kCrash, Near::kOtherNode, "peer-gone", ""},
    // A kernel's device gives no clue, so these go by the status alone.
    {"IBV_WC_REM_ACCESS_ERR", Action::kRevokeKey, Near::kConnection, "key-revoked", "a rule had revoked its rkey"},
    {"IBV_WC_RETRY_EXC_ERR", Action::kPartition, Near::kAnywhere, "packet-loss", "no answer came, and a rule had cut the link"},
    {"IBV_WC_RETRY_EXC_ERR", Action::kDrop, Near::kAnywhere, "packet-loss", "no answer came, and a rule was losing packets"},
    {"IBV_WC_RETRY_EXC_ERR", Action::kCorrupt, Near::kAnywhere, "packet-loss", "no answer came, and a rule was damaging packets"},
    {"IBV_WC_RETRY_EXC_ERR", Action::kPortDown, Near::kAnywhere, "port-down", "no answer came, and a rule had taken a port down"},
    {"IBV_WC_RETRY_EXC_ERR", Action::kKill, Near::kOtherNode, "peer-gone", "no answer came, and a rule had killed the other end"},
    {"IBV_WC_RETRY_EXC_ERR", Action::kCrash, Near::kOtherNode, "peer-gone", "no answer came, and a rule had crashed the other node"},
});
// clang-format on

// The node and the connection.
std::pair<std::uint32_t, std::uint32_t> place_for(Near near, const trace::Entry& error) {
  switch (near) {
    case Near::kNode: return {error.node, 0};
    case Near::kConnection: return {0, error.conn};
    case Near::kEnd: return {error.node, error.conn};
    case Near::kOtherNode: return {error.op == "recv" ? error.from : error.to, 0};
    case Near::kAnywhere: break;
  }
  return {0, 0};
}

}  // namespace

void Firings::learn(std::uint32_t id, const std::string& text) try {
  const rules::Rule rule = rules::parse_rule(text);
  Known known{rule.action};
  if (rule.action == Action::kEvent)
    known.forges = name_of(rules::Vocabulary::kAsyncEvent, rule.code);
  if (rule.action == Action::kCmEvent)
    known.forges = name_of(rules::Vocabulary::kCmEvent, rule.code);
  if (rule.has(rules::Key::kFor)) known.holds = rule.when.length;
  if (rule.has(rules::Key::kBy)) known.holds = rule.by;
  rules_.emplace(id, known);
} catch (const std::invalid_argument&) {  // The trace cuts a long text short.
}

void Firings::observe(const trace::Entry& entry) {
  if (entry.kind == trace::Kind::kRule && entry.name == "added") {
    texts_[entry.rule] = entry.detail;
    return learn(entry.rule, entry.detail);
  }
  // A rule that is added to a live run may fire before its own record is written.
  if (entry.kind == trace::Kind::kFault && !rules_.contains(entry.rule))
    learn(entry.rule, entry.pin);
  const auto known = rules_.find(entry.rule);
  if (known == rules_.end()) return;
  Known& rule = known->second;
  if (entry.kind == trace::Kind::kRule) {
    rule.removed |= entry.name == "removed";
    if (entry.name == "released") rule.released = entry.time;
    return;
  }
  const std::string subject(rule.action == Action::kFail ? entry.op : rule.forges);
  const bool on_link = rules::info(rule.action).performer == rules::Performer::kLink;
  for (const std::uint32_t node : {0U, entry.node}) {
    for (const std::uint32_t conn : {0U, entry.conn}) {
      firings_[{rule.action, node, conn, subject}] = {entry.rule, entry.time};
      if (on_link) return;  // These come in floods, and are only ever looked for anywhere.
    }
  }
}

std::string Firings::text_of(std::uint32_t rule) const {
  const auto known = texts_.find(rule);
  return known != texts_.end() ? known->second : "";
}

bool Firings::any_on_link() const {
  return std::ranges::any_of(firings_, [](const auto& firing) {
    return rules::info(std::get<Action>(firing.first)).performer == rules::Performer::kLink;
  });
}

std::optional<Firings::Firing> Firings::last(Action action, std::uint32_t node, std::uint32_t conn,
                                             const std::string& subject) const {
  const auto found = firings_.find({action, node, conn, subject});
  return found != firings_.end() ? std::optional(found->second) : std::nullopt;
}

bool Firings::still_holds(const Firing& firing, Duration time) const {
  const Known& rule = rules_.at(firing.rule);
  const auto is_long_past = [&](Duration end) { return time - end > kLongestLag; };
  return !rule.removed && !(rule.holds && is_long_past(firing.time + *rule.holds)) &&
         !(rule.released > firing.time && is_long_past(*rule.released));
}

std::optional<Blame> Firings::forger_of(const trace::Entry& error) const {
  std::optional<Blame> blame;
  for (const Suspect& suspect : kForgers) {
    if (!error_name(error).starts_with(suspect.error)) continue;
    const bool named = suspect.action == Action::kEvent || suspect.action == Action::kCmEvent ||
                       suspect.action == Action::kFail;
    const auto [node, conn] = place_for(suspect.near, error);
    const auto firing = last(suspect.action, node, conn, named ? error.name : "");
    if (!firing || (blame && blame->time >= firing->time)) continue;
    blame = {{std::string(suspect.code.text()), std::string(suspect.why), firing->rule},
             firing->time};
  }
  return blame;
}

Reason Firings::with_rule(Reason reason, const trace::Entry& error) const {
  if (reason.rule != 0) return reason;
  const std::string& sign = reason.code == "unknown" ? error_name(error) : reason.code;
  const Suspect* guilty = nullptr;
  Firing latest{};
  for (const Suspect& suspect : kAccomplices) {
    if (suspect.error != sign) continue;
    const auto [node, conn] = place_for(suspect.near, error);
    const auto firing = last(suspect.action, node, conn);
    if (!firing || (guilty != nullptr && latest.time >= firing->time)) continue;
    // It hides nothing once it has let go, whereas what the others did lasts.
    if (suspect.action == Action::kStarveRecv && !still_holds(*firing, error.time)) continue;
    guilty = &suspect;
    latest = *firing;
  }
  if (guilty == nullptr) return reason;
  return {std::string(guilty->code.text()),
          guilty->why.empty() ? reason.why : std::string(guilty->why), latest.rule};
}

}  // namespace fabric::causes
