#include "command/supervisor/run_files.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include "base/error.h"
#include "command/launch/files.h"

namespace fabric::supervisor {

std::unique_ptr<board::Run> make_board(const Plan& plan, const std::vector<launch::Node>& nodes,
                                       const std::string& directory) {
  board::Settings settings = plan.settings;
  for (const launch::Node& node : nodes) {
    settings.addresses.at(node.number) = ntohl(::inet_addr(node.address.c_str()));
  }
  auto run = board::Run::create(directory, settings);
  run->trace().write({.kind = trace::Kind::kRun,
                      .name = plan.options.backend,
                      .value = static_cast<std::int64_t>(settings.seed)});
  for (const rules::Rule& rule : plan.rules) run->add_rule(rule);
  plan.pins.install(*run);
  return run;
}

void keep_files(const launch::Options& options, const board::Run& run, Outcome& outcome) {
  if (!options.out.empty()) {
    launch::copy_file(run.trace_path(), fmt::format("{}/{}", options.out, trace::kFileName));
    if (options.exact) {
      launch::copy_file(run.directory() + '/' + schedule::kJournalFile,
                        options.out + '/' + schedule::kJournalFile);
    }
  }
  if (!options.pcap.empty()) {
    // The first process to use the link makes the file.
    const std::string capture = run.directory() + "/capture.pcap";
    if (launch::exists(capture)) {
      launch::copy_file(capture, options.pcap);
    } else {
      outcome.remarks.push_back("no program used the fabric, so " + options.pcap + " is empty");
    }
  }
  if (const int error = run.board().trace_budget().error) {
    throw_errno("events were lost: cannot write " + run.trace_path(), error);
  }
}

}  // namespace fabric::supervisor
