// `fabric-sim on`: becomes a command on one node of a live run.
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "command/cli/subcommands.h"
#include "command/launch/directory.h"
#include "command/launch/linkage.h"
#include "command/launch/members.h"
#include "command/launch/node.h"
#include "command/launch/status.h"
#include "shared/board/process_notice.h"
#include "shared/board/run.h"
#include "shared/schedule/calls.h"

namespace fabric::cli {
namespace {

struct OnRequest {
  std::string run;
  int node = 0;
  launch::Words command;
};

int become_command(const OnRequest& request) {
  if (request.command.empty())
    throw launch::Refusal("name a command: fabric-sim on NODE -- CMD...");
  const std::string directory = launch::find_run(request.run);
  const launch::Node node = launch::load_node(directory, request.node);
  if (board::Run::open(directory)->settings().exact && !schedule::is_scheduled())
    throw launch::Refusal("an --exact run can be joined only by its own processes");
  launch::announce_visit(directory);
  if (const char* inside = std::getenv("FABRIC_RUN"); inside == nullptr || inside != directory) {
    ::setenv(board::kVisitorVariable, std::to_string(::getpid()).c_str(), 1);
  }
  if (const auto warning = launch::check_linkage(node, request.command[0])) {
    std::fprintf(stderr, "fabric-sim: %s\n", warning->c_str());
  }
  launch::execute(launch::launch_on(node, request.command));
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
                   .set = store(request->node, 1, launch::kMostNodes),
                   .required = true}},
      .command = [request](const launch::Words& words) { request->command = words; },
      .action = [request] { return become_command(*request); },
  };
  add_run_selector(subcommand, request->run);
  return subcommand;
}

}  // namespace fabric::cli
