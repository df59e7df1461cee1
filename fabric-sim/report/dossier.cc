#include "report/dossier.h"

#include "explore/pool.h"
#include "run/files.h"
#include "run/status.h"

namespace fabric::report {
namespace {

std::optional<KeptRun> run_in(const std::string& directory) {
  if (!run::exists(directory + '/' + supervisor::kOutcomeFile)) return std::nullopt;
  return KeptRun{explore::load_recording(directory),
                 run::try_read_file(directory + '/' + explore::kOutputFile).value_or("")};
}

}  // namespace

Dossier load_dossier(const std::string& path) {
  Dossier dossier{explore::results_directory(path)};
  const std::string& directory = dossier.directory;
  dossier.run = run_in(directory);
  if (const auto json = run::try_read_file(directory + '/' + explore::kSweepFile)) {
    for (explore::Finding& finding :
         findings_of(dossier.sweep.emplace(explore::parse_sweep(*json)))) {
      const std::string kept = explore::kept_trial(directory, finding.trials.front());
      dossier.findings.push_back({std::move(finding), run_in(kept)});
    }
  }
  if (const auto json = run::try_read_file(directory + '/' + conformance::kResultsFile)) {
    dossier.conformance = conformance::parse_results(*json);
  }
  if (!dossier.run && !dossier.sweep && !dossier.conformance) {
    throw run::Refusal(directory +
                       " holds no results; run, sweep and conformance write them, "
                       "given --out");
  }
  return dossier;
}

}  // namespace fabric::report
