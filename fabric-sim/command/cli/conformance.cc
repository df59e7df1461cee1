// `fabric-sim conformance`: the DAT suite against one provider, its score and its coverage matrix.
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "base/error.h"
#include "command/cli/subcommands.h"
#include "command/launch/files.h"
#include "command/launch/installation.h"
#include "command/launch/status.h"
#include "command/scorecard/matrix.h"
#include "command/scorecard/summary.h"
#include "command/supervisor/run_handle.h"
#include "shared/rules/spelling.h"

namespace fabric::cli {
namespace {

struct ConformanceRequest {
  launch::Options options;
  std::string ia = "fabric";
  std::string dat_conf;
  std::string dat;
  std::string filter = "*";
  std::string tag;
  Duration timeout = std::chrono::minutes(1);
  std::string out;
  bool lenient = false;
  bool verbose = false;
  bool matrix = false;

  // The catalogue's reasons are about our provider, and only the whole suite can fill the matrix.
  bool is_ours() const { return ia == "fabric" && dat_conf.empty(); }
  bool must_fill_matrix() const {
    const bool lacks_features = launch::make_adapter(options.adapter.description).kind().over_tcp;
    return is_ours() && dat.empty() && tag.empty() && filter == "*" && !lacks_features;
  }
};

// Both programs go in one run, so that a guest boots once.
launch::Words suite_command(const ConformanceRequest& request, const std::string& part) {
  std::string script;
  for (const std::string version : {"2.0", "1.2"}) {
    if (!request.dat.empty() && request.dat != version) continue;
    launch::Words words{
        launch::installed("libexec/fabric-sim/conformance-dat-" + version),
        "--ia=" + request.ia,
        "--filter=" + request.filter,
        "--filter=" + part,
        "--tag=" + request.tag,
        fmt::format("--timeout-ms={}", request.timeout / std::chrono::milliseconds(1))};
    if (request.lenient) words.emplace_back("--lenient");
    script += launch::shell_join(words) + "; ";
  }
  if (request.dat_conf.empty()) return {"sh", "-c", script};
  launch::read_file(request.dat_conf);  // libdat2 would take an unreadable file for an empty one
  return {"env", "DAT_OVERRIDE=" + launch::absolute_path(request.dat_conf), "sh", "-c", script};
}

void follow_records(const Fd& pipe, bool verbose, scorecard::Records& records) {
  const char* const erase = ::isatty(STDOUT_FILENO) ? "\r\033[K" : "";
  std::string pending;
  char block[4096];
  while (const size_t size =
             checked(::read(pipe.get(), block, sizeof block), "reading the suite")) {
    pending.append(block, size);
    for (size_t end = 0; (end = pending.find('\n')) != pending.npos; pending.erase(0, end + 1)) {
      const scorecard::TestResult* const test = records.take(pending.substr(0, end));
      if (!test) continue;
      fmt::print("{}{}", erase, verbose || test->verdict != "passed" ? describe(*test) : "");
      if (*erase)
        fmt::print("DAT {}: {} tests to go", test->dat, records.announced - records.tests.size());
      std::fflush(stdout);
    }
  }
  fmt::print("{}", erase);
}

void run_part(const ConformanceRequest& request, const std::string& part, double time_scale,
              scorecard::Records& records) {
  launch::Options options = request.options;
  options.command = suite_command(request, part);
  options.time_scale = time_scale;
  int ends[2];
  checked(::pipe2(ends, O_CLOEXEC), "pipe");
  const Fd reader(ends[0]);
  Fd writer(ends[1]);
  supervisor::RunHandle run(options, {.in = launch::Streams::kNull, .out = writer.get()});
  writer.reset();

  records.ended = records.absent = {};
  follow_records(reader, request.verbose, records);
  const supervisor::Outcome outcome = run.wait();
  if (outcome.ending == supervisor::Ending::kError) throw launch::Refusal(outcome.error);
  if (records.ended.size() + records.absent.size() != (request.dat.empty() ? 2 : 1)) {
    throw launch::Refusal(
        fmt::format("the suite stopped early, with status {}\n{}", outcome.status, records.said));
  }
}

scorecard::Records run_suite(const ConformanceRequest& request) {
  scorecard::Records records;
  // The tests of Loss wait for retransmissions to run out. Other back ends skip them.
  const bool on_sim = request.options.backend == "sim";
  run_part(request, on_sim ? "!(Loss.*)" : "*", 1, records);
  if (on_sim) run_part(request, "Loss.*", 1000, records);
  if (records.ended.empty()) {
    throw launch::Refusal(fmt::format("dat.conf has no IA '{}'{}; --dat-conf names another file",
                                      request.ia,
                                      request.dat.empty() ? "" : " for DAT " + request.dat));
  }
  if (records.tests.empty())
    throw launch::Refusal(fmt::format("no test matches '{}'", request.filter));
  return records;
}

int judge_provider(const ConformanceRequest& request) {
  using scorecard::Detail;
  if (!request.out.empty()) launch::make_directories(request.out);
  const std::string catalogue =
      launch::read_file(launch::installed("share/fabric-sim/dat-matrix.txt"));
  for (const std::string& remark : request.options.adapter.remarks)
    fmt::print("{}\n", rules::printable(remark));
  const scorecard::Records records = run_suite(request);
  scorecard::Results results{request.ia, request.options.backend, request.options.profile,
                             request.lenient, records.tests};
  results.adapter = request.options.adapter.description;
  // The catalogue speaks of 2.0's values, which include those of 1.2.
  if (records.started.front() == "2.0") results.matrix = build_matrix(catalogue, records);
  if (!request.out.empty())
    launch::write_file(request.out + '/' + scorecard::kResultsFile, to_json(results));

  const bool judged = request.must_fill_matrix();
  const bool shown = !results.matrix.empty() && (judged || request.matrix);
  if (shown)
    fmt::print("{}", describe(results.matrix, request.matrix ? Detail::kEveryCell : Detail::kGaps));
  bool failed = judged && !records.absent.empty();
  for (const scorecard::Cell& cell : results.matrix) {
    if (!cell.is_gap() ||
        !(cell.coverage == scorecard::Coverage::kEmpty ? judged : request.is_ours()))
      continue;
    if (!shown) fmt::print("{}", describe(cell));
    failed = true;
  }
  for (const std::string& version : records.absent)
    fmt::print("DAT {}: not run; dat.conf has no such entry for '{}'\n", version, request.ia);
  fmt::print("{}", score(results.tests));
  return failed || std::ranges::any_of(results.tests, &scorecard::TestResult::is_failure);
}

}  // namespace

Subcommand conformance_subcommand() {
  const auto request = std::make_shared<ConformanceRequest>();
  const auto set_version = [request](const std::string& version) {
    if (version != "1.2" && version != "2.0")
      throw launch::Refusal("it is 1.2 or 2.0, not " + rules::quoted_word(version));
    request->dat = version;
  };
  const auto set_tag = [request](const std::string& tag) {
    if (tag != "required" && tag != "optional" && tag != "our-choice")
      throw launch::Refusal("it is required, optional or our-choice, not " +
                            rules::quoted_word(tag));
    request->tag = tag;
  };
  const auto set_timeout = [request](const std::string& text) {
    store(request->timeout)(text);
    // Half of it must fit a DAT_TIMEOUT.
    if (request->timeout < std::chrono::milliseconds(100) ||
        request->timeout > std::chrono::hours(1)) {
      throw launch::Refusal("it must be between 100ms and an hour");
    }
  };
  Subcommand subcommand{
      .name = "conformance",
      .summary = "Test a DAT provider, and show which of its errors and events were seen",
      .details = R"(Each test has a process of its own, so a crash or a hang is one result.

  fabric-sim conformance --backend vm
  fabric-sim conformance --ia ofa --tag required --timeout 3s
  fabric-sim conformance --filter 'Rsp.*' --verbose

The exit status is 1 if a test fails, crashes or hangs or, on the IA `fabric`,
if the coverage matrix has an unlisted return or the whole suite leaves a gap.)",
      .options = {{"--ia", "NAME", "The IA to test (default fabric)", store(request->ia)},
                  {"--dat-conf", "FILE", "Look it up there, not in the run's own dat.conf",
                   store(request->dat_conf)},
                  {"--dat", "1.2|2.0", "Only this version of DAT", set_version},
                  {"--filter", "GLOB", "Only the tests whose names match", store(request->filter)},
                  {"--tag", "TAG", "Only those tagged required, optional or our-choice", set_tag},
                  {"--timeout", "DUR", "The limit for each test (default 60s)", set_timeout},
                  {"--lenient", "",
                   "Ignore subtypes and the like in every test, and leave IAs open",
                   store(request->lenient)},
                  {"--verbose", "", "Name the tests that pass too", store(request->verbose)},
                  {"--matrix", "", "Print every cell of the coverage matrix",
                   store(request->matrix)},
                  {"--out", "DIR", "Write conformance.json there", store(request->out)}},
      .action = [request] { return judge_provider(*request); },
  };
  // Of a run's options, only those that choose the device. A rule could forge results.
  Subcommand donor;
  add_run_options(donor, request->options);
  for (const Option& option : donor.options) {
    if (option.name == "--backend" || option.name == "--profile" || option.name == "--adapter" ||
        option.name == "--device") {
      subcommand.options.push_back(option);
    }
  }
  return subcommand;
}

}  // namespace fabric::cli
