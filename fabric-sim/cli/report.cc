// `fabric-sim report`: what --out recorded, for a terminal, a CI server or a browser.
#include <fmt/core.h>
#include <unistd.h>

#include <memory>

#include "cli/subcommands.h"
#include "conformance/summary.h"
#include "report/junit.h"
#include "report/page.h"
#include "report/timeline.h"
#include "run/files.h"

namespace fabric::cli {
namespace {

struct ReportRequest {
  std::string path;
  std::string html;
  std::string junit;
  bool verbose = false;
};

void print_dossier(const report::Dossier& dossier, bool verbose) {
  if (dossier.run) {
    const explore::Recording& recording = dossier.run->recording;
    const report::TimelineStyle style{report::wants_colour(STDOUT_FILENO), verbose};
    fmt::print("{}\n{}", report::timeline(recording, style), summary(recording.outcome));
    if (recording.damaged_lines != 0) {
      fmt::print(stderr, "fabric-sim: the trace has {} damaged lines\n", recording.damaged_lines);
    }
  }
  if (dossier.sweep) fmt::print("{}", summary(*dossier.sweep, dossier.directory));
  if (dossier.conformance) {
    for (const conformance::TestResult& test : dossier.conformance->tests) {
      if (test.is_failure()) fmt::print("{}", describe(test));
    }
    const auto detail = verbose ? conformance::Detail::kEveryCell : conformance::Detail::kGaps;
    fmt::print("{}", score(dossier.conformance->tests));
    const auto& matrix = dossier.conformance->matrix;
    if (!matrix.empty()) fmt::print("{}", describe(matrix, detail));
  }
}

int make_report(const ReportRequest& request) {
  const report::Dossier dossier = report::load_dossier(request.path);
  if (!request.html.empty()) run::write_file(request.html, report::html_page(dossier));
  if (!request.junit.empty()) run::write_file(request.junit, report::junit_xml(dossier));
  if (request.html.empty() && request.junit.empty()) print_dossier(dossier, request.verbose);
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
      .options = {{.name = "DIR",
                   .help = "A directory that --out wrote",
                   .set = store(request->path),
                   .required = true},
                  {"--html", "FILE", "Write one self-contained page", store(request->html)},
                  {"--junit", "FILE", "Write JUnit XML", store(request->junit)},
                  {"--verbose", "",
                   "Also show state changes, connection messages and the verbs beneath DAT",
                   store(request->verbose)}},
      .action = [request] { return make_report(*request); },
  };
}

}  // namespace fabric::cli
