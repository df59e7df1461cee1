// `fabric-sim on`: becomes a command on one node of a live run.
#include <cstdio>
#include <memory>

#include "cli/subcommands.h"
#include "run/directory.h"
#include "run/linkage.h"
#include "run/members.h"
#include "run/node.h"
#include "run/status.h"

namespace fabric::cli {
namespace {

struct OnRequest {
  std::string run;
  int node = 0;
  run::Words command;
};

int become_command(const OnRequest& request) {
  if (request.command.empty()) throw run::Refusal("name a command: fabric-sim on NODE -- CMD...");
  const std::string directory = run::find_run(request.run);
  const run::Node node = run::load_node(directory, request.node);
  run::announce_visit(directory);
  if (const auto warning = run::check_linkage(node, request.command[0])) {
    std::fprintf(stderr, "fabric-sim: %s\n", warning->c_str());
  }
  run::execute(run::launch_on(node, request.command));
}

}  // namespace

Subcommand on_subcommand() {
  const auto request = std::make_shared<OnRequest>();
  Subcommand subcommand{
      .name = "on",
      .summary = "Start a command on another node of a live run",
      .details = R"(The command is stopped when the run ends. The exit status is its own.

  fabric-sim run --nodes 3 -- sh -c 'fabric-sim on 3 -- ibv_devinfo')",
      .options = {{.name = "NODE",
                   .help = "The node's number, from 1",
                   .set = store(request->node, 1, run::kMostNodes),
                   .required = true}},
      .command = [request](const run::Words& words) { request->command = words; },
      .action = [request] { return become_command(*request); },
  };
  add_run_selector(subcommand, request->run);
  return subcommand;
}

}  // namespace fabric::cli
