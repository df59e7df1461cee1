// `fabric-sim fault`: changes the rules of a live run.
#include <fmt/core.h>

#include <memory>

#include "command/backends/vm/relay.h"
#include "command/cli/subcommands.h"
#include "command/launch/directory.h"
#include "command/launch/installation.h"
#include "command/launch/status.h"
#include "shared/board/run.h"
#include "shared/rules/language.h"
#include "shared/rules/quantity.h"

namespace fabric::cli {
namespace {

struct FaultRequest {
  std::string run;
  launch::Words words;
};

using FaultAction = void (*)(const board::Run&, const launch::Words&);

std::vector<board::RuleId> live_rules(const board::Run& run) {
  std::vector<board::RuleId> ids;
  for (board::RuleId id = 1; id <= run.board().rules().size(); ++id) {
    const board::RuleSlot* const slot = run.board().rules().find(id);
    if (slot != nullptr && slot->live()) ids.push_back(id);
  }
  return ids;
}

// All are checked before any is changed.
std::vector<board::RuleId> named_rules(const board::Run& run, const launch::Words& words) {
  if (words.empty() || words == launch::Words{"all"}) return live_rules(run);
  std::vector<board::RuleId> ids;
  for (const std::string& word : words) {
    const auto id = static_cast<board::RuleId>(rules::parse_number(word, 1, board::kMaxRules));
    const board::RuleSlot* const slot = run.board().rules().find(id);
    if (slot == nullptr)
      throw launch::Refusal(fmt::format("there is no rule {}; see `fabric-sim fault list`", id));
    if (!slot->live()) throw launch::Refusal(fmt::format("rule {} has been removed", id));
    ids.push_back(id);
  }
  return ids;
}

void add_fault(const board::Run& run, const launch::Words& words) {
  const rules::Rule rule = rules::parse_rule(launch::join(words, " "));
  const board::RuleId id = run.add_rule(rule);
  run.settle(rule);
  fmt::print("{}\n", id);
}

void list_faults(const board::Run& run, const launch::Words& /*words*/) {
  constexpr std::string_view kRow = "{:>4} {:>10} {:>10}  {}\n";
  fmt::print(kRow, "ID", "MATCHED", "FIRED", "RULE");
  for (const board::RuleId id : live_rules(run)) {
    const board::RuleSlot& slot = *run.board().rules().find(id);
    run.settle(slot.rule);
    fmt::print(kRow, id, slot.matched.load(), slot.fired.load(), run.describe(id));
  }
}

template <bool (board::Run::*kChange)(board::RuleId) const>
void change_faults(const board::Run& run, const launch::Words& words) {
  for (const board::RuleId id : named_rules(run, words)) {
    if ((run.*kChange)(id)) run.settle(run.board().rules().find(id)->rule);
  }
}

int carry_out(const std::string& verb, const FaultRequest& request, FaultAction action) {
  const std::string directory = launch::find_run(request.run);
  // On the vm back end, the board is in the guest.
  launch::Words again{launch::own_executable(), "fault", verb};
  again.insert(again.end(), request.words.begin(), request.words.end());
  if (const auto status = backends::vm::ask_guest(directory, again)) return *status;
  // The trace tells a change from inside the run from one by an onlooker.
  const board::Run* const own = board::Run::current();
  const std::uint32_t node = own != nullptr && own->directory() == directory ? own->node() : 0;
  action(*board::Run::open(directory, node), request.words);
  return 0;
}

Subcommand fault_verb(const std::string& name, std::string summary, Option words,
                      FaultAction action) {
  const auto request = std::make_shared<FaultRequest>();
  Subcommand verb{.name = name, .summary = std::move(summary), .action = [=] {
                    return carry_out(name, *request, action);
                  }};
  if (!words.name.empty()) {
    words.set = store(request->words);
    words.repeats = true;
    verb.options.push_back(std::move(words));
  }
  add_run_selector(verb, request->run);
  return verb;
}

}  // namespace

Subcommand fault_subcommand() {
  return {
      .name = "fault",
      .summary = "Change the rules of a live run",
      .details = R"(From inside the run, or from another terminal of the same user.

  id=$(fabric-sim fault add 'hold-completion op=write nth=1')
  fabric-sim fault release $id

)" + rules::rule_help(),
      .subcommands =
          {
              fault_verb("add", "Add a rule, and print its ID",
                         {.name = "RULE", .help = "One rule, quoted or not", .required = true},
                         add_fault),
              fault_verb("list", "Show the rules, and how often each has matched and fired", {},
                         list_faults),
              fault_verb("remove", "End rules, and let go of what they hold",
                         {.name = "ID", .help = "Which rules, or `all`", .required = true},
                         change_faults<&board::Run::remove_rule>),
              fault_verb("release", "Let go of what rules hold, and keep the rules",
                         {.name = "ID", .help = "Which rules (default: all)"},
                         change_faults<&board::Run::release_rule>),
          },
  };
}

}  // namespace fabric::cli
