// Which rules fire at a site: the pure decisions of faults/, applied to the board's counters.
#include <algorithm>
#include <bit>
#include <cerrno>
#include <optional>

#include "shared/board/run.h"
#include "shared/rules/language.h"
#include "shared/rules/names.h"

namespace fabric::board {
namespace {

// A steady rule may fire for every packet of a run, and its first firings tell the whole story.
constexpr std::uint64_t kSteadyFiringsTraced = 1000;

std::string pin_text(const RuleSlot& slot, const rules::Site& site, std::uint64_t ordinal) {
  const rules::Rule& rule = slot.rule;
  const bool singled_out = ordinal != 0 || rules::numbered(site);  // netem's firings are not
  try {
    if (slot.pins.size != 0) return format_rule(pin_at(rule, slot.pins.keys, site, ordinal));
    return format_rule(singled_out ? pinned(rule, site, ordinal) : rule);
  } catch (const std::bad_alloc&) {
    return {};
  }
}

}  // namespace

// One site, as it is put to each rule in turn.
class Run::Decision {
 public:
  Decision(const Run& run, const rules::Site& site) : run_(run), site_(site) {}

  void consider(RuleId id, RuleSlot& slot, Firings& firings) {
    const rules::Rule& rule = slot.rule;
    const bool direct = slot.point == site_.point && rules::selects(rule.where, site_);
    if (!direct && !cut_by(rule)) return;

    std::uint64_t ordinal = 0;
    const bool due = slot.pins.size != 0                    ? is_pinned(id, slot, ordinal)
                     : direct && rules::counts(rule, site_) ? count_match(id, slot, ordinal)
                                                            : stands_open(slot);
    if (!due || firings.full()) return;
    // Read first: whoever sees the firing and then releases it must find it held.
    const std::uint32_t releases = slot.releases.load();
    const std::optional<std::uint64_t> earlier = count_firing(slot);
    if (!earlier) return;
    run_.announce(id, site_, ordinal, *earlier);
    firings.add({id, &rule, releases});
  }

 private:
  bool cut_by(const rules::Rule& rule) const {
    return rule.action == rules::Action::kPartition && rules::on_link(site_.point) &&
           (rules::selects(rule.where, site_) ||
            rules::selects(rule.where, rules::reversed(site_)));
  }

  bool in_window(const RuleSlot& slot) {
    if (!slot.rule.given.has_any({rules::Key::kAt, rules::Key::kFor})) return true;
    if (now_ == rules::kNever) now_ = run_.board().now();
    return run_.board().window(slot).has(now_);
  }

  bool stands_open(const RuleSlot& slot) {
    const rules::Rule& rule = slot.rule;
    return rules::steady(rule) && (rule.when.after == 0 || slot.matched > rule.when.after) &&
           in_window(slot);
  }

  bool is_pinned(RuleId id, RuleSlot& slot, std::uint64_t& ordinal) const {
    if (site_.uncounted) return false;
    ++slot.matched;
    const rules::Site numbers = numbers_of(slot.pins.keys, site_);
    if (slot.pins.keys.has(rules::Key::kNth)) {
      auto* const seen = run_.board().ordinals_.at(rules::identity(id, numbers));
      ordinal = seen != nullptr ? ++*seen : 0;
    }
    const std::span table(&run_.pins_.as<std::uint64_t>() + slot.pins.first, slot.pins.size);
    return std::ranges::binary_search(table, place_of(numbers, ordinal));
  }

  // Ordinals advance outside the window too, since the pinned rule has none.
  bool count_match(RuleId id, RuleSlot& slot, std::uint64_t& ordinal) {
    const rules::Rule& rule = slot.rule;
    // A replay has more or fewer rules at its start, which must not change a later rule's draws.
    const RuleId given = run_.settings().given_rules;
    const RuleId number = id <= given ? id : kMaxRules + id - given;
    const auto identity = [&] { return rules::identity(number, rules::essence(rule, site_)); };
    if (!rules::steady(rule) && !rules::numbered(site_)) {
      auto* const seen = run_.board().ordinals_.at(identity());
      ordinal = seen != nullptr ? ++*seen : slot.matched + 1;
    }
    return in_window(slot) && rules::picks(rule.when, ++slot.matched) &&
           (rule.when.rate == rules::kAlways ||
            rules::draws(rule.when.rate, run_.settings().seed, identity(), ordinal));
  }

  // How often the rule had fired before; nothing if it may fire no more.
  static std::optional<std::uint64_t> count_firing(RuleSlot& slot) {
    const std::uint64_t most = rules::happens_once(slot.rule) ? 1 : slot.rule.when.count;
    std::uint64_t earlier = slot.fired.load();
    do {
      if (most != 0 && earlier >= most) return std::nullopt;
    } while (!slot.fired.compare_exchange_weak(earlier, earlier + 1));
    return earlier;
  }

  const Run& run_;
  const rules::Site& site_;
  Instant now_ = rules::kNever;  // read only if a rule needs it
};

Firings Run::decide(const rules::Site& site) const {
  Firings firings;
  RuleTable& rules = board().rules();
  const std::uint64_t lanes = rules.lanes(site);
  if (lanes == 0) return firings;

  Decision decision(*this, site);
  for (RuleId row = 0, size = rules.size(); row < size; row += RuleTable::kLanes) {
    for (std::uint64_t rest = lanes; rest != 0; rest &= rest - 1) {
      const RuleId id = row + std::countr_zero(rest) + 1;
      RuleSlot* const slot = rules.find(id);
      if (slot != nullptr && slot->live()) decision.consider(id, *slot, firings);
    }
  }
  return firings;
}

Firings Run::decide(const rules::Site& site, rules::Action only) const {
  Firings firings;
  Decision decision(*this, site);
  for (RuleId id = 1, size = board().rules().size(); id <= size; ++id) {
    RuleSlot* const slot = board().rules().find(id);
    if (slot != nullptr && slot->live() && slot->rule.action == only) {
      decision.consider(id, *slot, firings);
    }
  }
  return firings;
}

void Run::credit(RuleId id, std::uint64_t matched, std::uint64_t fired,
                 const rules::Site& site) const {
  RuleSlot* const slot = board().rules().find(id);
  if (slot == nullptr) return;
  slot->matched += matched;
  if (fired != 0) announce(id, site, 0, slot->fired.fetch_add(fired));
}

// The trace hears first, so that a fault stands before its consequences.
void Run::announce(RuleId id, const rules::Site& site, std::uint64_t ordinal,
                   std::uint64_t earlier) const {
  RuleSlot& slot = *board().rules().find(id);
  const int callers_errno = errno;
  const bool rare =
      site.point == rules::Point::kCmMessage || !rules::steady(slot.rule) || slot.pins.size != 0;
  if (rare || earlier < kSteadyFiringsTraced) {
    trace_.write({.kind = trace::Kind::kFault,
                  .node = site.node,
                  .name = rules::info(slot.rule.action).name,
                  .op = site.call != rules::Call::kNone          ? name_of(site.call)
                        : site.point == rules::Point::kCmMessage ? name_of(site.cm_message)
                                                                 : name_of(site.op),
                  .conn = site.conn,
                  .from = site.from,
                  .to = site.to,
                  .message = site.message,
                  .packet = site.packet,
                  .attempt = site.attempt,
                  .rule = id,
                  .pin = pin_text(slot, site, ordinal)});
  }
  Instant never = rules::kNever;
  if (slot.first_fired.load() == never &&
      slot.first_fired.compare_exchange_strong(never, board().now())) {
    board().changed();
  }
  errno = callers_errno;
}

}  // namespace fabric::board
