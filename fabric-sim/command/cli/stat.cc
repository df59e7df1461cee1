// `fabric-sim stat`: snapshots of a live run, as tables or as JSON.
#include <fmt/core.h>

#include <memory>

#include "command/backends/vm/relay.h"
#include "command/cli/subcommands.h"
#include "command/launch/directory.h"
#include "command/launch/installation.h"
#include "command/launch/status.h"
#include "command/report/tables.h"
#include "shared/rules/spelling.h"
#include "shared/snapshot/survey.h"

namespace fabric::cli {
namespace {

struct StatRequest {
  std::string run;
  std::string source;
  bool json = false;
};

std::vector<snapshot::Table> chosen_tables(const snapshot::Survey& survey,
                                           const std::string& source) {
  std::vector<snapshot::Table> chosen;
  std::vector<std::string_view> names;
  for (const snapshot::Table& table : survey.tables) {
    names.push_back(table.layout.name);
    if (source.empty() ? table.layout.name != "sources" : table.layout.name == source) {
      chosen.push_back(table);
    }
  }
  if (chosen.empty()) throw launch::Refusal(rules::unknown_word("source", source, names));
  return chosen;
}

int show_snapshots(const StatRequest& request) {
  const std::string directory = launch::find_run(request.run);
  launch::Words again{launch::own_executable(), "stat"};
  if (!request.source.empty()) again.push_back(request.source);
  if (request.json) again.emplace_back("--json");
  if (const auto status = backends::vm::ask_guest(directory, again)) return *status;

  const snapshot::Survey survey =
      snapshot::survey(*board::Run::open(directory), snapshot::kUsualPatience, request.source);
  for (const std::string& gap : survey.gaps) fmt::print(stderr, "fabric-sim: {}\n", gap);
  const std::vector<snapshot::Table> tables = chosen_tables(survey, request.source);
  if (request.json) {
    fmt::print("{}", report::tables_as_json(tables, survey.gaps));
  } else if (!request.source.empty()) {
    fmt::print("{}", report::table_as_text(tables.front()));
  } else {
    const char* gap = "";
    for (const snapshot::Table& table : tables) {
      if (table.count() == 0) continue;
      fmt::print("{}{}:\n{}", std::exchange(gap, "\n"), table.layout.name,
                 report::table_as_text(table));
    }
  }
  return 0;
}

}  // namespace

Subcommand stat_subcommand() {
  const auto request = std::make_shared<StatRequest>();
  Subcommand subcommand{
      .name = "stat",
      .summary = "Show the connections, queues and counters of a live run",
      .details = R"(From inside the run, or from another terminal of the same user. The sources are
counters, rules, connections, qps, cqs, mrs, srqs, evds, waits and objects, and any
that a program has registered; `sources` lists them.

  fabric-sim stat waits
  fabric-sim stat mrs --json | jq '.sources.mrs[].rkey')",
      .options = {{"SOURCE", "", "Which source (default: all)", store(request->source)},
                  {"--json", "", "Print JSON", store(request->json)}},
      .action = [request] { return show_snapshots(*request); },
  };
  add_run_selector(subcommand, request->run);
  return subcommand;
}

}  // namespace fabric::cli
