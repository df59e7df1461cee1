// `fabric-sim run`: one run in the foreground, and its summary.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <memory>

#include "command/cli/subcommands.h"
#include "command/launch/files.h"
#include "command/launch/status.h"
#include "command/scenario/scenario.h"
#include "command/supervisor/run_handle.h"
#include "shared/rules/language.h"

namespace fabric::cli {
namespace {

struct RunRequest {
  launch::Options options;
  std::string result;
  std::string save;
  bool quiet = false;
};

int save_scenario(const RunRequest& request) {
  launch::write_file(request.save, scenario::to_toml({.options = request.options}));
  for (const std::string& remark : request.options.adapter.remarks) {
    if (!request.quiet) std::fprintf(stderr, "fabric-sim: %s\n", remark.c_str());
  }
  return 0;
}

int run_and_summarize(const RunRequest& request) {
  if (!request.result.empty()) launch::write_file(request.result, "");
  const supervisor::Outcome outcome = supervisor::run_to_end(request.options);
  if (!request.quiet) std::fputs(supervisor::summary(outcome).c_str(), stderr);
  if (!request.result.empty()) launch::write_file(request.result, supervisor::to_json(outcome));

  // A shell leaves a loop at Ctrl-C only if the signal is what ended its child.
  const bool at_terminal = ::tcgetpgrp(STDERR_FILENO) == ::getpgrp();
  if (outcome.ending == supervisor::Ending::kInterrupted &&
      outcome.status == launch::kSignalled + SIGINT && at_terminal) {
    std::raise(SIGINT);
  }
  return outcome.status;
}

}  // namespace

Subcommand run_subcommand() {
  const auto request = std::make_shared<RunRequest>();
  Subcommand subcommand{
      .name = "run",
      .summary = "Run a command on node 1 of a new fabric",
      .details = R"(In a command, {server} becomes the address of node 2 and {device} the node's own
device. DAT programs open the IA `fabric`.

  fabric-sim run --fault 'partition after=100' --time-scale 100 --until BROKEN \
      --server 'dapltest -T S -D fabric' -- \
      dapltest -T P -s {server} -D fabric -i 1000 RW 4096 2

The exit status is that of CMD (128+n for a signal), or:

  122  --check found an error
  123  a rule never fired, an expected event was not seen, or a process crashed
  124  the time ran out
  125  an error of fabric-sim's own, such as a bad rule
  126  CMD cannot be executed
  127  CMD was not found)",
      .action =
          [request] {
            return request->save.empty() ? run_and_summarize(*request) : save_scenario(*request);
          },
  };
  subcommand.details += "\n\n" + rules::rule_help();
  add_run_options(subcommand, request->options);
  subcommand.options.push_back(
      {"--result", "FILE", "Write how the run ended there, as JSON", store(request->result)});
  subcommand.options.push_back(
      {"--save", "FILE", "Write the options as a scenario, and run nothing", store(request->save)});
  subcommand.options.push_back({"--quiet", "", "Leave out the summary", store(request->quiet)});
  return subcommand;
}

}  // namespace fabric::cli
