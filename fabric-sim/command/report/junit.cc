#include "command/report/junit.h"

#include <fmt/core.h>

#include <algorithm>

#include "command/launch/process.h"
#include "command/report/markup.h"
#include "command/report/story.h"
#include "command/report/timeline.h"
#include "command/supervisor/causes.h"

namespace fabric::report {
namespace {

struct Case {
  enum class Result { kPassed, kFailed, kSkipped, kNoted /* passed, with details */ };

  std::string group;
  std::string name;
  double milliseconds = 0;
  Result result = Result::kPassed;
  std::string type;
  std::string message;
  std::string details;
};
using Result = Case::Result;

std::string case_xml(const Case& one) {
  const std::string start =
      fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}")", escaped(one.group),
                  escaped(one.name), one.milliseconds / 1000);
  if (one.result == Result::kPassed) return start + "/>\n";
  if (one.result == Result::kNoted) {
    return fmt::format("{}>\n      <system-out>{}</system-out>\n    </testcase>\n", start,
                       escaped(one.details));
  }
  const std::string inside =
      one.result == Result::kSkipped
          ? fmt::format(R"(<skipped message="{}"/>)", escaped(one.message))
          : fmt::format(R"(<failure type="{}" message="{}">{}</failure>)", escaped(one.type),
                        escaped(one.message), escaped(one.details));
  return fmt::format("{}>\n      {}\n    </testcase>\n", start, inside);
}

std::string suite_xml(std::string_view name, const std::vector<Case>& cases) {
  std::string body;
  double milliseconds = 0;
  for (const Case& one : cases) {
    body += case_xml(one);
    milliseconds += one.milliseconds;
  }
  return fmt::format(
      R"(  <testsuite name="{}" tests="{}" failures="{}" errors="0" skipped="{}" time="{:.3f}">)"
      "\n{}  </testsuite>\n",
      name, cases.size(), std::ranges::count(cases, Result::kFailed, &Case::result),
      std::ranges::count(cases, Result::kSkipped, &Case::result), milliseconds / 1000, body);
}

std::vector<Case> cases_of(const KeptRun& run) {
  const supervisor::Outcome& outcome = run.recording.outcome;
  std::vector<std::string> unmet = shortfalls(outcome);
  if (check::count_errors(outcome.findings) != 0) unmet.emplace_back("--check found an error");
  const sweep::Symptom ending = sweep::ending_of(run.recording);
  const bool passed_itself = ending.verdict == sweep::Verdict::kPassed;
  const launch::Words why = supervisor::cause_lines(outcome);
  const Result passed = why.empty() ? Result::kPassed : Result::kNoted;
  std::vector<Case> cases{
      {"run", launch::shell_join(outcome.options.command), milliseconds_in(outcome.elapsed),
       outcome.status == 0 ? passed : Result::kFailed, fmt::format("status {}", outcome.status),
       passed_itself ? launch::join(unmet, "; ") : ending.text(),
       timeline(run.recording) + summary(outcome) + run.output}};
  if (!why.empty()) cases.front().message += "; " + why.front();
  for (const check::Finding& finding : outcome.findings) {
    cases.push_back({"check", headline(finding), 0,
                     finding.certain ? Result::kFailed : Result::kNoted, finding.kind,
                     finding.message, launch::join(lines_of(finding), "\n")});
  }
  return cases;
}

std::vector<Case> cases_of(const sweep::Sweep& sweep, const std::vector<KeptFinding>& findings) {
  std::vector<Case> cases;
  for (const sweep::Trial& trial : sweep.trials) {
    const sweep::Verdict verdict = trial.symptom.verdict;
    const bool untried =
        verdict == sweep::Verdict::kNotRun || verdict == sweep::Verdict::kNotReached;
    cases.push_back({"sweep", trial.name(), static_cast<double>(trial.milliseconds),
                     is_finding(verdict) ? Result::kFailed
                     : untried           ? Result::kSkipped
                                         : Result::kPassed,
                     std::string(name_of(verdict)),
                     untried ? std::string(name_of(verdict)) : trial.symptom.text(),
                     launch::to_command_line(sweep.options_of(cases.size())) + '\n'});
    for (const std::string& stack : trial.symptom.stacks) cases.back().details += stack + '\n';
  }
  for (const auto& [finding, kept] : findings) {
    if (!kept) continue;
    cases[finding.trials.front()].details += timeline(kept->recording) + kept->output;
  }
  return cases;
}

std::vector<Case> cases_of(const scorecard::Results& results) {
  std::vector<Case> cases;
  for (const scorecard::TestResult& test : results.tests) {
    cases.push_back({"DAT " + test.dat, test.name, static_cast<double>(test.milliseconds),
                     test.is_failure()           ? Result::kFailed
                     : test.verdict == "skipped" ? Result::kSkipped
                                                 : Result::kPassed,
                     test.verdict, test.output.substr(0, test.output.find('\n')), test.output});
  }
  return cases;
}

}  // namespace

std::string junit_xml(const OutDirectory& kept) {
  std::string suites;
  if (kept.run) suites += suite_xml("run", cases_of(*kept.run));
  if (kept.sweep) suites += suite_xml("sweep", cases_of(*kept.sweep, kept.findings));
  if (kept.conformance) suites += suite_xml("conformance", cases_of(*kept.conformance));
  return "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"fabric-sim\">\n" + suites +
         "</testsuites>\n";
}

}  // namespace fabric::report
