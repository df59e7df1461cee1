// `fabric-sim sweep`, `replay` and `shrink`.
#include <limits>
#include <memory>

#include "command/cli/subcommands.h"
#include "command/launch/status.h"
#include "command/sweep/pool.h"
#include "command/sweep/replay.h"
#include "command/sweep/shrink.h"
#include "command/sweep/sweep.h"
#include "shared/rules/quantity.h"

namespace fabric::cli {
namespace {

using sweep::kMostTrials;

// By then the runs are stopped, and their files gone.
template <typename Request>
std::function<int()> until_interrupted(int (*work)(const Request&),
                                       std::shared_ptr<Request> request) {
  return [work, request] {
    try {
      return work(*request);
    } catch (const sweep::Interrupted& interrupted) {
      return launch::kSignalled + interrupted.signal;
    }
  };
}

Setter store_length(std::optional<Duration>& length) {
  return [&length](const std::string& value) {
    length = rules::parse_duration(value);
    if (length == Duration::zero()) throw std::invalid_argument("it must be longer than zero");
  };
}

sweep::Shard parse_shard(const std::string& text) {
  const launch::Words parts = launch::split(text, '/');
  if (parts.size() != 2) throw std::invalid_argument("it has the form I/N, such as 2/4");
  const std::uint64_t count = rules::parse_number(parts[1], 1, kMostTrials);
  return {rules::parse_number(parts[0], 1, count), count};
}

Option recording_argument(std::string& path) {
  return {.name = "FILE",
          .help = "A directory that --out wrote, or its run.json or trace.jsonl",
          .set = store(path),
          .required = true};
}

std::vector<Option> sweep_options(sweep::SweepRequest& request) {
  using Value = const std::string&;
  return {
      {"--points", "LIST",
       "Any of calls, completions, connections, packets, evds, nodes, and provider (default: all "
       "but the last)",
       [&](Value list) { request.areas = sweep::parse_areas(list); }},
      {"--each", "N", "Of points that repeat, try this many, or `all` (default: 8)",
       [&](Value n) {
         request.each = n == "all" ? kMostTrials : rules::parse_number(n, 1, kMostTrials);
       }},
      {"--random", "N", "Try N random sets of several faults instead",
       [&](Value n) { request.random = rules::parse_number(n, 1, kMostTrials); }},
      {"--schedules", "N",
       "Try N orders of the threads, with --exact. With --points or --random: N for each fault",
       [&](Value n) { request.schedules = rules::parse_number(n, 1, kMostTrials); }},
      {"--no-check", "", "Do not look for misuse", store(request.no_check)},
      {"--all-leaks", "", "Count the leaks of a process that exits with an error too",
       store(request.all_leaks)},
      {"--jobs", "N", "How many trials at once (default on sim: 4 for each processor)",
       store(request.jobs, 1, 256)},
      {"--budget", "DUR", "Start no trial after this long", store_length(request.budget)},
      {"--resume", "", "Go on with the sweep in --out", store(request.resume)},
      {"--shard", "I/N", "Do only the Ith of N parts",
       [&](Value text) { request.shard = parse_shard(text); }},
      {"--list", "", "Print the trials, and run none", store(request.list)},
  };
}

}  // namespace

Subcommand sweep_subcommand() {
  const auto request = std::make_shared<sweep::SweepRequest>();
  request->options.time_scale = 100;
  Subcommand subcommand{
      .name = "sweep",
      .summary = "Try every fault on a command, and report crashes, hangs, misuse and leaks",
      .details = R"(One clean run finds the fault points; then each is failed in turn, once and
persistently. Each finding comes with the command that repeats it.

  fabric-sim sweep --out results --server 'rping -s -C 3' -- rping -c -C 3 -a {server}

Here --time-scale is 100 unless given, --timeout is how long a trial may take before it
is a hang (default: from the clean run), and --out keeps the results and one run of each
finding. The exit status is 1 if there are findings.)",
      .action = until_interrupted(sweep::sweep, request),
  };
  add_run_options(subcommand, request->options);
  for (Option& option : subcommand.options) {
    if (option.name == "--seed")
      option.help = "Decide the faults by it (default: 1, unless --random)";
    if (option.name == "--check") option.help = "Look for misuse, as a sweep does anyway";
    if (option.name == "--pins") option.help = "Refused: use --fault";
    if (option.name == "--pcap")
      option.help = "Refused: add it to the command that repeats a finding";
  }
  for (Option& option : sweep_options(*request)) subcommand.options.push_back(std::move(option));
  return subcommand;
}

Subcommand replay_subcommand() {
  const auto request = std::make_shared<sweep::ReplayRequest>();
  return {
      .name = "replay",
      .summary = "Repeat the faults that fired in a recorded run",
      .details =
          R"(Runs the recorded command again, from the present directory, with each fault pinned to
the place where it fired. It says so if a fault is not reached, if the run ends in
another way, or if a variable such as UCX_TLS differs. The exit status is that of the run.

  fabric-sim run --out bad --fault 'drop rate=5%' --server ./server -- ./client {server}
  fabric-sim replay bad)",
      .options =
          {recording_argument(request->path),
           {"--times", "N", "Repeat it N times", store(request->times, 1, 1'000'000)},
           {"--timeout", "DUR", "In place of the recorded one", store_length(request->timeout)},
           {"--out", "DIR", "Record the new run there", store(request->out)},
           {"--pcap", "FILE", "Capture its packets", store(request->pcap)},
           {"--debug", "NODE",
            "Of an --exact run: give that node's program to gdb, with any arguments after --",
            store(request->debugged_node, 1, launch::kMostNodes)}},
      .command = [request](const launch::Words& words) { request->debugger_arguments = words; },
      .action = [request] { return sweep::replay(*request); },
  };
}

Subcommand shrink_subcommand() {
  const auto request = std::make_shared<sweep::ShrinkRequest>();
  return {
      .name = "shrink",
      .summary = "Find the fewest faults and preemptions of a recorded run that keep its failure",
      .details = R"(Runs the recorded command many times, from the present directory, and prints one
`fabric-sim run` command. The exit status is 123 if the failure does not repeat.

  fabric-sim shrink bad --out small
  fabric-sim report small)",
      .options = {recording_argument(request->path),
                  {"--trials", "N", "How often to try each set of faults (default: 3)",
                   store(request->trials, 1, 1000)},
                  {"--seen", "EVENT", "The failure is this event, however the run ends",
                   store(request->seen)},
                  {"--timeout", "DUR", "In place of the recorded one",
                   store_length(request->timeout)},
                  {"--out", "DIR", "Record a run with the fewest faults there",
                   store(request->out)}},
      .action = until_interrupted(sweep::shrink, request),
  };
}

}  // namespace fabric::cli
