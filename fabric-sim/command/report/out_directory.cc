#include "command/report/out_directory.h"

#include "command/launch/files.h"
#include "command/launch/status.h"
#include "command/sweep/pool.h"

namespace fabric::report {
namespace {

std::optional<KeptRun> run_in(const std::string& directory) {
  if (!launch::exists(directory + '/' + supervisor::kOutcomeFile)) return std::nullopt;
  return KeptRun{sweep::load_recording(directory),
                 launch::try_read_file(directory + '/' + sweep::kOutputFile).value_or("")};
}

// Nothing if there is no such file.
template <typename Results>
std::optional<Results> parsed(const std::string& path, Results (*parse)(const std::string&)) try {
  const std::optional<std::string> text = launch::try_read_file(path);
  return text ? std::optional(parse(*text)) : std::nullopt;
} catch (const launch::Refusal& refusal) {
  throw launch::Refusal(path + ": " + refusal.what());
}

}  // namespace

OutDirectory load_out_directory(const std::string& path) {
  OutDirectory kept{sweep::results_directory(path, {sweep::kSweepFile, scorecard::kResultsFile})};
  const std::string& directory = kept.directory;
  kept.run = run_in(directory);
  kept.sweep = parsed(directory + '/' + sweep::kSweepFile, sweep::parse_sweep);
  if (kept.sweep) {
    for (sweep::Finding& finding : findings_of(*kept.sweep)) {
      const std::string trial = sweep::kept_trial(directory, finding.trials.front());
      kept.findings.push_back({std::move(finding), run_in(trial)});
    }
  }
  kept.conformance = parsed(directory + '/' + scorecard::kResultsFile, scorecard::parse_results);
  if (!kept.run && !kept.sweep && !kept.conformance) {
    throw launch::Refusal(directory +
                          " holds no results; run, sweep and conformance write them, "
                          "given --out");
  }
  return kept;
}

}  // namespace fabric::report
