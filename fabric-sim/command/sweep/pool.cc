#include "command/sweep/pool.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "command/launch/files.h"
#include "command/launch/status.h"
#include "shared/schedule/state.h"

namespace fabric::sweep {
namespace {

// A program that spins on an error may print without end.
std::string tail_of(const std::string& path) {
  constexpr off_t kMost = 8 << 10;
  const Fd file = launch::open_file(path, O_RDONLY);
  ::lseek(file.get(), std::max<off_t>(::lseek(file.get(), 0, SEEK_END) - kMost, 0), SEEK_SET);
  return launch::read_all(file.get(), path);
}

}  // namespace

void Finished::keep(const std::string& destination) const {
  launch::make_directories(destination);
  supervisor::Outcome outcome = recording.outcome;
  outcome.options.out.clear();
  const std::string trace = '/' + std::string(trace::kFileName);
  launch::copy_file(directory + trace, destination + trace);
  if (outcome.options.exact) {
    const std::string journal = '/' + std::string(schedule::kJournalFile);
    launch::copy_file(directory + journal, destination + journal);
  }
  launch::write_file(destination + '/' + supervisor::kOutcomeFile, to_json(outcome));
  launch::write_file(destination + '/' + kOutputFile, output);
}

Scratch::Scratch() {
  const char* base = std::getenv("TMPDIR");
  path_ = fmt::format("{}/fabric-trials.XXXXXX", base != nullptr && *base == '/' ? base : "/tmp");
  if (::mkdtemp(path_.data()) == nullptr) throw_errno("cannot make " + path_);
}

Scratch::~Scratch() { launch::remove_tree(path_); }

// All are told at once, and then each is waited for.
Pool::~Pool() {
  for (Job& job : jobs_) job.run->stop(SIGTERM);
}

void Pool::start(std::size_t ticket, launch::Options options) {
  const std::string directory = options.out = fmt::format("{}/{}", scratch_.path(), ++started_);
  launch::make_directories(directory);
  const Fd output = launch::open_file(directory + '/' + kOutputFile, O_WRONLY | O_CREAT | O_APPEND);
  const launch::Streams streams{launch::Streams::kNull, output.get(), output.get()};
  jobs_.push_back({ticket, directory, Clock::now(),
                   std::make_unique<supervisor::RunHandle>(std::move(options), streams)});
}

std::optional<Finished> Pool::wait(Instant deadline) {
  if (!spent_.empty()) launch::remove_tree(std::exchange(spent_, {}));
  for (;;) {
    std::vector<pollfd> sources;
    for (const Job& job : jobs_) sources.push_back({job.run->fd(), POLLIN});
    sources.push_back({signals_.fd(), POLLIN});
    launch::await_any(sources, deadline);
    // First, since a run that the same Ctrl-C ended has no result.
    check_signals();
    auto job = jobs_.begin();
    for (std::size_t i = 0; job != jobs_.end() && sources[i].revents == 0; ++i) ++job;
    if (job != jobs_.end()) {
      Job ended = std::move(*job);
      jobs_.erase(job);
      return finish(ended);
    }
    if (Clock::now() >= deadline) return std::nullopt;
  }
}

Finished Pool::run(const launch::Options& options) {
  start(0, options);
  for (;;) {
    if (std::optional<Finished> finished = wait()) return std::move(*finished);
  }
}

void Pool::check_signals() {
  if (const auto signal = signals_.take()) throw Interrupted{static_cast<int>(signal->ssi_signo)};
}

Finished Pool::finish(Job& job) {
  const supervisor::Outcome outcome = job.run->wait();
  spent_ = job.directory;
  if (outcome.ending == supervisor::Ending::kError) throw launch::Refusal(outcome.error);
  Finished finished{job.ticket, load_recording(job.directory),
                    tail_of(job.directory + '/' + kOutputFile), Clock::now() - job.started,
                    job.directory};
  finished.recording.outcome = outcome;
  return finished;
}

}  // namespace fabric::sweep
