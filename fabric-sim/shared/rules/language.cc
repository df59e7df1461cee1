#include "shared/rules/language.h"

#include <algorithm>
#include <map>
#include <vector>

#include "shared/rules/actions.h"
#include "shared/rules/decision.h"
#include "shared/rules/keys.h"
#include "shared/rules/names.h"
#include "shared/rules/quantity.h"
#include "shared/rules/spelling.h"

namespace fabric::rules {
namespace {

std::vector<std::string_view> split_words(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  std::vector<std::string_view> words;
  for (std::size_t start = text.find_first_not_of(kBlanks); start != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(kBlanks, start);
    words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(kBlanks, end);
  }
  return words;
}

std::string point_at(const std::string& cause, std::string_view rule, std::string_view word) {
  const auto columns = [](std::string_view text) {
    return static_cast<std::size_t>(
        std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; }));
  };
  const std::size_t indent = columns(rule.substr(0, word.data() - rule.data()));
  return cause + "\n    " + printable(rule) + "\n    " + std::string(indent, ' ') +
         std::string(std::max<std::size_t>(columns(word), 1), '^');
}

std::string usage_of(const KeyInfo& key) {
  return std::string(key.name).append("=").append(key.placeholder);
}

class RuleParser {
 public:
  explicit RuleParser(std::string_view text) : text_(text) {}

  Rule parse() {
    const std::vector<std::string_view> words = split_words(text_);
    if (words.empty()) refuse(text_, "the rule is empty; write ACTION key=value...");
    read_action(words.front());
    for (const std::string_view word : std::span(words).subspan(1)) read_setting(word);
    check_parameters();
    check_selectors();
    check_schedule();
    if (rule_.action == Action::kCmEvent && !happens_once(rule_)) select_step();
    return rule_;
  }

 private:
  [[noreturn]] void refuse(std::string_view word, const std::string& cause) const {
    throw RuleError(cause, text_, word);
  }
  void refuse_if_given(Key key, const std::string& cause) const {
    if (rule_.has(key)) refuse(words_.at(key), cause);
  }
  const ActionInfo& action() const { return info(rule_.action); }
  std::string action_name() const { return std::string(action().name); }
  bool takes(Key key) const { return (action().required | action().optional).has(key); }

  void read_action(std::string_view word) {
    action_word_ = word;
    std::vector<std::string_view> known;
    for (const ActionInfo& candidate : actions()) {
      rule_.action = candidate.action;
      if (same_word(candidate.name, word)) return;
      known.push_back(candidate.name);
    }
    refuse(word, unknown_word("action", word, known));
  }

  const KeyInfo& find_key(std::string_view name) const {
    std::vector<std::string_view> taken;
    bool exists = false;
    for (const KeyInfo& key : keys()) {
      if (same_word(key.name, name) && takes(key.key)) return key;
      exists = exists || same_word(key.name, name);
      if (takes(key.key)) taken.push_back(key.name);
    }
    if (!exists) refuse(name, unknown_word("key", name, taken));
    refuse(name, quoted_word(name) + " makes no sense for " + action_name() +
                     ", which takes: " + listed(taken));
  }

  void read_setting(std::string_view word) {
    const std::size_t equals = word.find('=');
    if (equals == 0 || (equals == std::string_view::npos && is_numeric(word))) {
      refuse(word, quoted_word(word) + " has no key; write key=value, as in '" +
                       std::string(action().example) + "'");
    }
    const KeyInfo& key = find_key(word.substr(0, equals));
    if (equals == std::string_view::npos || equals + 1 == word.size()) {
      refuse(word,
             quoted_word(key.name) + " has no value; write " + usage_of(key) + ", without blanks");
    }
    if (rule_.has(key.key)) refuse(word, quoted_word(key.name) + " is given twice");
    const std::string_view value = word.substr(equals + 1);
    try {
      key.codec.read(rule_, value);
    } catch (const std::invalid_argument& error) {
      refuse(value, error.what());
    }
    rule_.given.add(key.key);
    words_[key.key] = word;
  }

  void check_parameters() const {
    for (const KeyInfo& key : keys()) {
      if (!action().required.has(key.key) || rule_.has(key.key)) continue;
      refuse(action_word_, action_name() + " needs " + usage_of(key) + ", as in '" +
                               std::string(action().example) + "'");
    }
    if (rule_.action == Action::kLimit && (rule_.given - Set<Key>{Key::kNode}).empty()) {
      refuse(action_word_, "limit needs something to limit, such as memlock=64K or max_qp=4");
    }
    if (rule_.code == 0) refuse_if_given(Key::kStatus, "SUCCESS is not a failure");
    if (!rule_.has(Key::kCall)) return;
    // DAT's calls come first in their table.
    if (is_dat(static_cast<Call>(rule_.where.call.first))) {
      refuse_if_given(Key::kErrno, "a DAT call has no errno; use return=");
    }
    if (!is_dat(static_cast<Call>(rule_.where.call.last))) {
      refuse_if_given(Key::kReturn, "return= is for DAT calls only; use errno=");
    }
  }

  void check_selectors() const {
    if (rule_.tcp) {
      for (const Key key : {Key::kConn, Key::kDevice}) {
        refuse_if_given(key,
                        "tcp=true cuts whole nodes off; choose them with node=, from= and to=");
      }
    }
    if (on_link(action().point) && rule_.where.op.has_any({Op::kRecv, Op::kBind})) {
      refuse_if_given(Key::kOp,
                      "no packet is a recv or a bind; use op=send, with to= for the receiver");
    }
    if (action().point == Point::kTiming &&
        !(rule_.where.op - Set<Op>{Op::kSend, Op::kWrite}).empty()) {
      refuse_if_given(Key::kOp, "this is about the data of a send or a write, at either end");
    }
    if (!on_link(action().point) && rule_.where.op.has_any({Op::kAck, Op::kResponse})) {
      refuse_if_given(Key::kOp, "ack and response are packets, and have no completion");
    }
    if (action().point == Point::kRemoteAccess &&
        rule_.where.op.has_any({Op::kSend, Op::kRecv, Op::kBind})) {
      refuse_if_given(Key::kOp, "only a read, a write or an atomic carries a remote key");
    }
    if (action().trigger == Trigger::kOnce && !waits_for_a_match(rule_)) {
      refuse_if_given(Key::kOp, "here op= chooses the completions to count; add nth= or after=");
    }
  }

  void check_schedule() const {
    if (rule_.has(Key::kNth)) {
      refuse_if_given(Key::kAfter, "nth= already says which matches; leave out after=");
      refuse_if_given(Key::kEvery, "nth= already says which matches; leave out every=");
    }
    if (!happens_once(rule_)) return;
    const std::string once =
        action_name() + (action().trigger == Trigger::kOnce ? "" : " with at=") + " happens once";
    for (const Key key : {Key::kEvery, Key::kCount, Key::kRate}) refuse_if_given(key, once);
    if (!rule_.when.nth.is_one_number()) refuse_if_given(Key::kNth, once + "; give one number");
  }

  // An event that ends a step of connecting takes that step's place. Others follow ESTABLISHED.
  void select_step() {
    const std::string_view type = short_name(name_of(Vocabulary::kCmEvent, rule_.code));
    Call step = call_named("rdma_get_cm_event");
    if (type == "ADDR_ERROR") step = call_named("rdma_resolve_addr");
    if (type == "ROUTE_ERROR") step = call_named("rdma_resolve_route");
    if (type == "UNREACHABLE" || type == "CONNECT_ERROR" || type == "REJECTED")
      step = call_named("rdma_connect");
    rule_.where.call.first = rule_.where.call.last = static_cast<std::uint32_t>(step);
  }

  std::string_view text_;
  std::string_view action_word_;
  std::map<Key, std::string_view> words_;
  Rule rule_;
};

std::string help_line(std::string term, std::string_view meaning) {
  constexpr std::size_t kColumn = 32;
  term.resize(std::max(term.size() + 2, kColumn), ' ');
  return std::string("  ").append(term).append(meaning).append("\n");
}

}  // namespace

RuleError::RuleError(const std::string& cause, std::string_view rule, std::string_view word)
    : std::invalid_argument(point_at(cause, rule, word)) {}

Rule parse_rule(std::string_view text) {
  if (text.size() > kMaxRuleLength) {
    const std::string_view start = text.substr(0, 60);
    throw RuleError("a rule has at most " + std::to_string(kMaxRuleLength) + " characters", start,
                    start.substr(start.size()));
  }
  return RuleParser(text).parse();
}

std::string format_rule(const Rule& rule) {
  std::string text(info(rule.action).name);
  for (const KeyInfo& key : keys()) {
    if (rule.has(key.key)) text.append(" ").append(key.name).append("=") += key.codec.write(rule);
  }
  return text;
}

std::string synopsis(Action action) {
  std::string text(info(action).name);
  for (const KeyInfo& key : keys()) {
    if (info(action).required.has(key.key)) text.append(" ") += usage_of(key);
  }
  return text;
}

std::string rule_help() {
  std::string help =
      "A rule is ACTION key=value... Without a schedule, it applies to every match.\n\nActions:\n";
  for (const ActionInfo& action : actions())
    help += help_line(synopsis(action.action), action.summary);
  for (const auto& [role, title] :
       {std::pair{Role::kParameter, "Parameters"},
        {Role::kSelector,
         "Selectors (a RANGE is N, N..M or N..; all but side= take lists: from=1,3)"},
        {Role::kSchedule, "Schedules"}}) {
    help.append("\n").append(title).append(":\n");
    for (const KeyInfo& key : keys()) {
      if (key.role == role) help += help_line(usage_of(key), key.summary);
    }
  }
  return help;
}

}  // namespace fabric::rules
