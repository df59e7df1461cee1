// `fabric-sim report`: what --out recorded, for a terminal, a CI server or a browser.
#include <fmt/core.h>
#include <unistd.h>

#include <memory>

#include "command/cli/subcommands.h"
#include "command/launch/files.h"
#include "command/report/junit.h"
#include "command/report/page.h"
#include "command/report/timeline.h"
#include "command/scorecard/summary.h"
#include "shared/rules/spelling.h"

namespace fabric::cli {
namespace {

struct ReportRequest {
  std::string path;
  std::string html;
  std::string junit;
  bool verbose = false;
};

void print_results(const report::OutDirectory& kept, bool verbose) {
  if (kept.run) {
    const sweep::Recording& recording = kept.run->recording;
    const report::TimelineStyle style{report::wants_colour(STDOUT_FILENO), verbose};
    fmt::print("{}\n{}", report::timeline(recording, style), summary(recording.outcome));
    if (verbose && !recording.outcome.stacks.empty()) {
      fmt::print("\n");
      for (const std::string& line : stack_lines(recording.outcome.stacks, stacks::Length::kFull)) {
        fmt::print("{}\n", rules::printable(line));
      }
    }
    if (recording.damaged_lines != 0) {
      fmt::print(stderr, "fabric-sim: the trace has {} damaged lines\n", recording.damaged_lines);
    }
  }
  if (kept.sweep) fmt::print("{}", summary(*kept.sweep, kept.directory));
  if (kept.conformance) {
    for (const scorecard::TestResult& test : kept.conformance->tests) {
      if (test.is_failure()) fmt::print("{}", describe(test));
    }
    const auto detail = verbose ? scorecard::Detail::kEveryCell : scorecard::Detail::kGaps;
    fmt::print("{}", score(kept.conformance->tests));
    const auto& matrix = kept.conformance->matrix;
    if (!matrix.empty()) fmt::print("{}", describe(matrix, detail));
  }
}

int make_report(const ReportRequest& request) {
  const report::OutDirectory kept = report::load_out_directory(request.path);
  if (!request.html.empty()) launch::write_file(request.html, report::html_page(kept));
  if (!request.junit.empty()) launch::write_file(request.junit, report::junit_xml(kept));
  if (request.html.empty() && request.junit.empty()) print_results(kept, request.verbose);
  return 0;
}

}  // namespace

Subcommand report_subcommand() {
  const auto request = std::make_shared<ReportRequest>();
  return {
      .name = "report",
      .summary = "Show what a run, a sweep or the conformance suite recorded",
      .details = R"(In a timeline, ! marks a fault, and x the trouble that a program was told of.

  fabric-sim report results
  fabric-sim report results --html results.html --junit results.xml)",
      .options =
          {{.name = "DIR",
            .help = "A directory that --out wrote",
            .set = store(request->path),
            .required = true},
           {"--html", "FILE", "Write one self-contained page", store(request->html)},
           {"--junit", "FILE", "Write JUnit XML", store(request->junit)},
           {"--verbose", "",
            "Also show state changes, connection messages, the verbs beneath DAT and every stack",
            store(request->verbose)}},
      .action = [request] { return make_report(*request); },
  };
}

}  // namespace fabric::cli
