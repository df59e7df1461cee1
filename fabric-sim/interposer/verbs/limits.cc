// Looks up the `limit` rules, which stand for as long as they exist and are never asked about.
#include "interposer/verbs/limits.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "interposer/calls.h"
#include "interposer/memlock.h"
#include "shared/rules/keys.h"
#include "shared/trace/clue.h"

namespace fabric::interposer {
namespace {

using rules::Key;

struct Limit {
  board::RuleId rule;
  std::uint64_t value;
};

std::optional<Limit> tightest(Key key) {
  board::Board& board = run().board();
  std::optional<Limit> limit;
  for (board::RuleId id = 1; id <= board.rules().size(); ++id) {
    const board::RuleSlot* slot = board.rules().find(id);
    if (slot == nullptr || !slot->live() || slot->rule.action != rules::Action::kLimit) continue;
    const rules::Rule& rule = slot->rule;
    if (!rule.has(key) || !rule.where.node.has(run().node())) continue;
    if (!limit || rule.limit(key) < limit->value) limit = {id, rule.limit(key)};
  }
  return limit;
}

std::optional<Key> key_for(Object kind) {
  switch (kind) {
    case Object::kQp: return Key::kMaxQp;
    case Object::kCq: return Key::kMaxCq;
    case Object::kMr: return Key::kMaxMr;
    case Object::kPd: return Key::kMaxPd;
    case Object::kSrq: return Key::kMaxSrq;
    case Object::kMw: return Key::kMaxMw;
    case Object::kAh: return Key::kMaxAh;
    default: return std::nullopt;
  }
}

// The limit, if it allows less than is wanted.
std::optional<Limit> bite(Key key, std::uint64_t wanted) {
  if (current_run() == nullptr || Unobserved::active()) return std::nullopt;
  const std::optional<Limit> limit = tightest(key);
  if (!limit || wanted <= limit->value) return std::nullopt;
  run().fire(limit->rule, site_at(rules::Point::kNone));
  return limit;
}

}  // namespace

bool exceeds(Key key, std::uint64_t wanted) {
  const std::optional<Limit> limit = bite(key, wanted);
  if (!limit) return false;
  const std::string why = trace::words(
      key == Key::kMemlock ? "the process would have " : "that would make ", wanted,
      key == Key::kMemlock ? " bytes locked" : "", ", and a rule has made ",
      std::ranges::find(rules::keys(), key, &rules::KeyInfo::key)->name, " ", limit->value);
  trace::explain_call(run().trace(), {key == Key::kMemlock ? trace::Code("memlock") : "over-limit",
                                      why, limit->rule});
  return true;
}

// A program that heeds a query never meets the limit, but has been held to it all the same.
std::uint64_t limited(Key key, std::uint64_t value) {
  return bite(key, value).value_or(Limit{0, value}).value;
}

bool room_for(Object kind, std::uint64_t pinned) {
  const std::optional<Key> key = key_for(kind);
  if (!key || current_run() == nullptr) return true;
  const Lock lock;
  return !exceeds(*key, item_count(lock, kind) + 1) && room_to_pin(pinned);
}

bool room_to_pin(std::uint64_t bytes) {
  if (bytes == 0 || current_run() == nullptr || Unobserved::active()) return true;
  return may_lock(pinned_bytes(Lock()) + bytes);
}

void apply_limits(ibv_device_attr& attr) {
  using Attr = ibv_device_attr;
  constexpr std::pair<Key, int Attr::*> kFields[]{
      {Key::kMaxQp, &Attr::max_qp},   {Key::kMaxCq, &Attr::max_cq},
      {Key::kMaxMr, &Attr::max_mr},   {Key::kMaxPd, &Attr::max_pd},
      {Key::kMaxSrq, &Attr::max_srq}, {Key::kMaxMw, &Attr::max_mw},
      {Key::kMaxAh, &Attr::max_ah},   {Key::kMaxQpWr, &Attr::max_qp_wr},
      {Key::kMaxCqe, &Attr::max_cqe}, {Key::kMaxSge, &Attr::max_sge}};
  for (const auto& [key, field] : kFields)
    attr.*field = static_cast<int>(limited(key, attr.*field));
}

}  // namespace fabric::interposer
