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

// Nothing if there is no such file.
template <typename Results>
std::optional<Results> parsed(const std::string& path, Results (*parse)(const std::string&)) try {
  const std::optional<std::string> text = run::try_read_file(path);
  return text ? std::optional(parse(*text)) : std::nullopt;
} catch (const run::Refusal& refusal) {
  throw run::Refusal(path + ": " + refusal.what());
}

}  // namespace

Dossier load_dossier(const std::string& path) {
  Dossier dossier{
      explore::results_directory(path, {explore::kSweepFile, conformance::kResultsFile})};
  const std::string& directory = dossier.directory;
  dossier.run = run_in(directory);
  dossier.sweep = parsed(directory + '/' + explore::kSweepFile, explore::parse_sweep);
  if (dossier.sweep) {
    for (explore::Finding& finding : findings_of(*dossier.sweep)) {
      const std::string kept = explore::kept_trial(directory, finding.trials.front());
      dossier.findings.push_back({std::move(finding), run_in(kept)});
    }
  }
  dossier.conformance =
      parsed(directory + '/' + conformance::kResultsFile, conformance::parse_results);
  if (!dossier.run && !dossier.sweep && !dossier.conformance) {
    throw run::Refusal(directory +
                       " holds no results; run, sweep and conformance write them, "
                       "given --out");
  }
  return dossier;
}

}  // namespace fabric::report
