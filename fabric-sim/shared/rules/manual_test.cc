// docs/faults.md must have the tables that the code has. A failure prints the table to paste in.
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "shared/rules/actions.h"
#include "shared/rules/keys.h"
#include "shared/rules/language.h"

namespace fabric::rules {
namespace {

void expect_in_manual(const std::string& table) {
  std::ostringstream manual;
  manual << std::ifstream(MANUAL).rdbuf();
  EXPECT_TRUE(manual.str().find("\n\n" + table + "\n") != std::string::npos) << "\n" << table;
}

TEST(Manual, HasEveryActionAndWhereItWorks) {
  std::ostringstream table;
  table << "| Layer | Action | Effect | `sim` | `rxe` | `vm` | `hca` "
           "|\n|---|---|---|---|---|---|---|\n";
  for (const ActionInfo& action : actions()) {
    table << "| " << name_of(action.layer) << " | `" << synopsis(action.action) << "` | "
          << action.summary << " |";
    for (const Backend backend : {Backend::kSim, Backend::kRxe, Backend::kVm, Backend::kHca}) {
      table << (refusal(parse_rule(action.example), backend).empty() ? " yes |" : " no |");
    }
    table << "\n";
  }
  expect_in_manual(table.str());
}

TEST(Manual, HasTheKeysThatEachActionTakes) {
  std::ostringstream table;
  table << "| Example | Optional keys |\n|---|---|\n";
  for (const ActionInfo& action : actions()) {
    table << "| `" << action.example << "` |";
    for (const KeyInfo& key : keys()) {
      if ((action.optional - action.required).has(key.key)) table << " " << key.name;
    }
    table << " |\n";
  }
  expect_in_manual(table.str());
}

TEST(Manual, ExplainsEveryKey) {
  for (const Role role : {Role::kParameter, Role::kSelector, Role::kSchedule}) {
    std::ostringstream table;
    table << "| Key | Meaning |\n|---|---|\n";
    for (const KeyInfo& key : keys()) {
      if (key.role == role)
        table << "| `" << key.name << "=" << key.placeholder << "` | " << key.summary << " |\n";
    }
    expect_in_manual(table.str());
  }
}

}  // namespace
}  // namespace fabric::rules
