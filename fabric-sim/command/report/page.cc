#include "command/report/page.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "command/launch/process.h"
#include "command/report/chart.h"
#include "command/report/markup.h"
#include "command/report/page_style.h"
#include "command/scorecard/summary.h"

namespace fabric::report {
namespace {

using scorecard::Cell;
using scorecard::Coverage;
using sweep::Verdict;

std::string badge(std::string_view colour, std::string_view text, std::string_view hint = "") {
  const std::string title = hint.empty() ? "" : fmt::format(R"( title="{}")", escaped(hint));
  return fmt::format(R"(<span class="badge {}"{}>{}</span> )", colour, title, escaped(text));
}

const char* colour_of(Verdict verdict) {
  if (is_finding(verdict)) return "bad";
  return verdict == Verdict::kPassed ? "good" : verdict == Verdict::kHandled ? "fine" : "idle";
}

const char* colour_of(Coverage coverage) {
  if (coverage == Coverage::kNatural) return "good";
  if (coverage <= Coverage::kProvoked) return "fine";
  return coverage == Coverage::kUnreachable ? "idle" : "bad";
}

std::string block(std::string_view text) { return "<pre>" + escaped(text) + "</pre>\n"; }

std::string folded(std::string_view title, const std::string& html) {
  return fmt::format("<details><summary>{}</summary>\n{}</details>\n", escaped(title), html);
}

std::string causes_html(const causes::Causes& all) {
  std::string rows;
  for (const causes::Cause& cause : all) {
    const causes::Error& first = cause.errors.at(0);
    rows += fmt::format("<tr><td>{}</td><td>node {}: {}</td><td>{}</td><td>{}</td></tr>\n",
                        badge(cause.serious ? "bad" : "idle", cause.code), first.node,
                        escaped(first.text), escaped(cause.why), escaped(aftermath(cause)));
  }
  if (rows.empty()) return "";
  return R"(<h3>Causes</h3>
<div class="wide"><table class="list"><thead><tr><th>code</th><th>error</th><th>why</th>
<th>what came with it</th></tr></thead>
)" + rows +
         "</table></div>\n";
}

std::string account_of(const KeptRun& run) {
  std::string html = causes_html(run.recording.outcome.causes) + "<h3>Timeline</h3>\n" +
                     timeline_html(run.recording);
  if (const std::size_t damaged = run.recording.damaged_lines) {
    html += fmt::format("<p>The trace has {} damaged lines.</p>\n", damaged);
  }
  if (const auto& threads = run.recording.outcome.stacks; !threads.empty()) {
    html += "<h3>Stacks</h3>\n" +
            block(launch::join(stack_lines(threads, stacks::Length::kFull), "\n"));
  }
  html += "<h3>Connections</h3>\n" + charts_html(run.recording);
  return run.output.empty() ? html : html + "<h3>Output</h3>\n" + block(run.output);
}

std::string misuse_html(const check::Finding& finding) {
  std::string html =
      fmt::format("<article class=\"finding\"><h3>{}{}</h3>\n<p>Node {}: {}.</p>\n",
                  finding.certain ? badge("bad", "error") : badge("fine", "risk"),
                  escaped(headline(finding)), finding.node, escaped(finding.message));
  for (const check::Place& place : finding.places) {
    html += fmt::format("<p>{} here, on node {}:</p>\n{}", escaped(place.what), place.node,
                        block(launch::join(stacks::numbered_lines(place.stack), "\n")));
  }
  return html + "<p>To mend it, " + escaped(finding.remedy) + ".</p></article>\n";
}

std::string run_section(const KeptRun& run) {
  supervisor::Outcome outcome = run.recording.outcome;
  const std::string command =
      to_command_line(sweep::with_faults(outcome.options, outcome.options.faults));
  outcome.options.faults.clear();  // or the summary would give the command again
  outcome.causes.clear();          // which have a table
  outcome.stacks.clear();
  std::string misuse;
  for (const check::Finding& finding : outcome.findings) misuse += misuse_html(finding);
  if (!misuse.empty()) outcome.options.check = false;  // likewise
  std::string facts;
  for (const std::string& line :
       launch::split(launch::replace_all(summary(outcome), "fabric-sim: ", ""), '\n')) {
    if (!line.empty()) facts += "<li>" + escaped(line) + "</li>";
  }
  return fmt::format(
      "<section id=\"run\"><h2>Run {}</h2>\n{}<ul>{}</ul>\n{}</section>\n",
      badge(outcome.status == 0 ? "good" : "bad", fmt::format("status {}", outcome.status)),
      block(command), facts, misuse + account_of(run));
}

std::string finding_html(const sweep::Sweep& sweep, const KeptFinding& kept) {
  const auto& [symptom, trials] = kept.finding;
  std::string html = fmt::format("<article class=\"finding\"><h3>{}{}</h3>\n{}",
                                 badge("bad", name_of(symptom.verdict)), escaped(symptom.text()),
                                 block(launch::to_command_line(sweep.options_of(trials.front()))));
  if (!symptom.stacks.empty()) html += block(launch::join(symptom.stacks, "\n"));
  if (kept.run) html += folded("What happened", account_of(*kept.run));
  std::string causes;
  for (const std::size_t trial : trials) causes += sweep.trials[trial].name() + '\n';
  if (trials.size() > 1)
    html += folded(fmt::format("The {} trials that end this way", trials.size()), block(causes));
  return html + "</article>\n";
}

std::string sweep_section(const sweep::Sweep& sweep, const std::vector<KeptFinding>& findings) {
  std::string html =
      "<section id=\"sweep\"><h2>Sweep</h2>\n" + block(launch::shell_join(sweep.options.command)) +
      fmt::format("<p>{} fault points, {} trials: ", sweep.points, sweep.trials.size());
  for (std::size_t i = 0; i < sweep::kVerdictNames.size(); ++i) {
    const auto verdict = static_cast<Verdict>(i);
    if (sweep.count(verdict) == 0) continue;
    html += badge(colour_of(verdict), fmt::format("{} {}", sweep.count(verdict), name_of(verdict)));
  }
  html += findings.empty() ? "</p>\n<p>There are no findings.</p>\n" : "</p>\n";
  for (const KeptFinding& finding : findings) html += finding_html(sweep, finding);

  std::string rows;
  for (const sweep::Trial& trial : sweep.trials) {
    const Verdict verdict = trial.symptom.verdict;
    rows += fmt::format("<tr><td>{}</td><td><code>{}</code></td><td>{}</td></tr>\n",
                        badge(colour_of(verdict), name_of(verdict)), escaped(trial.name()),
                        escaped(trial.symptom.text()));
  }
  return html +
         folded("Every trial",
                R"(<div class="wide"><table class="list">)" + rows + "</table></div>") +
         "</section>\n";
}

std::string matrix_html(const std::vector<Cell>& matrix) {
  std::map<Coverage, std::size_t> totals;
  std::string rows;
  std::string reasons;
  for (auto cell = matrix.begin(); cell != matrix.end();) {
    const std::string& group = cell->group;
    rows += "<tr><th><code>" + escaped(group) + "</code></th><td>";
    for (; cell != matrix.end() && cell->group == group; ++cell) {
      ++totals[cell->coverage];
      const std::string hint =
          name_of(cell->coverage) + (cell->reason.empty() ? "" : ": " + cell->reason);
      rows += badge(colour_of(cell->coverage), cell->value, hint);
      if (!cell->reason.empty())
        reasons += fmt::format("{} {}: {}\n", group, cell->value, cell->reason);
    }
    rows += "</td></tr>\n";
  }
  std::string legend;
  for (const auto& [coverage, count] : totals) {
    legend += badge(colour_of(coverage), fmt::format("{} {}", count, name_of(coverage)));
  }
  return fmt::format(
      "<h3>Coverage</h3>\n<p>{}</p>\n<div class=\"wide\"><table class=\"list "
      "matrix\">{}</table></div>\n{}",
      legend, rows, reasons.empty() ? "" : folded("Why some cannot be reached", block(reasons)));
}

std::string conformance_section(const scorecard::Results& results) {
  std::string html = fmt::format(
      "<section id=\"conformance\"><h2>DAT conformance</h2>\n<p>IA {}, back end {}, profile "
      "{}{}</p>\n{}",
      escaped(results.ia), escaped(results.backend), escaped(results.profile),
      results.adapter == "roce" ? "" : ", adapter " + escaped(results.adapter),
      block(score(results.tests)));
  for (const scorecard::TestResult& test : results.tests) {
    if (test.verdict == "passed") continue;
    html += fmt::format("<details><summary>{}DAT {}: {}</summary>{}</details>\n",
                        badge(test.is_failure() ? "bad" : "idle", test.verdict), escaped(test.dat),
                        escaped(test.name), block(test.output));
  }
  return html + (results.matrix.empty() ? "" : matrix_html(results.matrix)) + "</section>\n";
}

}  // namespace

std::string html_page(const OutDirectory& kept) {
  std::string body;
  if (kept.sweep) body += sweep_section(*kept.sweep, kept.findings);
  if (kept.conformance) body += conformance_section(*kept.conformance);
  if (kept.run) body += run_section(*kept.run);
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>fabric-sim report</title>
<style>{}</style></head>
<body><h1>fabric-sim report</h1>
{}</body></html>
)",
                     kPageStyle, body);
}

}  // namespace fabric::report
