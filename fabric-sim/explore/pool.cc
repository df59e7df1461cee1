#include "explore/pool.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "run/files.h"
#include "run/status.h"

namespace fabric::explore {
namespace {

// A program that spins on an error may print without end.
std::string tail_of(const std::string& path) {
  constexpr off_t kMost = 8 << 10;
  const Fd file = run::open_file(path, O_RDONLY);
  ::lseek(file.get(), std::max<off_t>(::lseek(file.get(), 0, SEEK_END) - kMost, 0), SEEK_SET);
  return run::read_all(file.get(), path);
}

}  // namespace

void Finished::keep(const std::string& destination) const {
  run::make_directories(destination);
  supervisor::Outcome outcome = recording.outcome;
  outcome.options.out.clear();
  const std::string trace = '/' + std::string(trace::kFileName);
  run::copy_file(directory + trace, destination + trace);
  run::write_file(destination + '/' + supervisor::kOutcomeFile, to_json(outcome));
  run::write_file(destination + '/' + kOutputFile, output);
}

Scratch::Scratch() {
  const char* base = std::getenv("TMPDIR");
  path_ = fmt::format("{}/fabric-trials.XXXXXX", base != nullptr && *base == '/' ? base : "/tmp");
  if (::mkdtemp(path_.data()) == nullptr) throw_errno("cannot make " + path_);
}

Scratch::~Scratch() { run::remove_tree(path_); }

// All are told at once, and then each is waited for.
Pool::~Pool() {
  for (Job& job : jobs_) job.run->stop(SIGTERM);
}

void Pool::start(std::size_t ticket, run::Options options) {
  const std::string directory = options.out = fmt::format("{}/{}", scratch_.path(), ++started_);
  run::make_directories(directory);
  const Fd output = run::open_file(directory + '/' + kOutputFile, O_WRONLY | O_CREAT | O_APPEND);
  const run::Streams streams{run::Streams::kNull, output.get(), output.get()};
  jobs_.push_back({ticket, directory, Clock::now(),
                   std::make_unique<supervisor::Run>(std::move(options), streams)});
}

std::optional<Finished> Pool::wait(Instant deadline) {
  if (!spent_.empty()) run::remove_tree(std::exchange(spent_, {}));
  for (;;) {
    std::vector<pollfd> sources;
    for (const Job& job : jobs_) sources.push_back({job.run->fd(), POLLIN});
    sources.push_back({signals_.fd(), POLLIN});
    const timespec left = to_timespec(
        std::clamp<Duration>(deadline - Clock::now(), Duration::zero(), std::chrono::hours(1)));
    if (::ppoll(sources.data(), sources.size(), &left, nullptr) < 0 && errno != EINTR) {
      throw_errno("cannot wait for the runs");
    }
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

Finished Pool::run(const run::Options& options) {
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
  if (outcome.ending == supervisor::Ending::kError) throw run::Refusal(outcome.error);
  Finished finished{job.ticket, load_recording(job.directory),
                    tail_of(job.directory + '/' + kOutputFile), Clock::now() - job.started,
                    job.directory};
  finished.recording.outcome = outcome;
  return finished;
}

}  // namespace fabric::explore
