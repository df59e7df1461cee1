// Runs that go on side by side, out of sight, each recorded in a scratch directory.
#pragma once

#include <list>
#include <optional>
#include <string>

#include "command/supervisor/run_handle.h"
#include "command/supervisor/signals.h"
#include "command/sweep/recording.h"
#include "shared/rules/decision.h"

namespace fabric::sweep {

// SIGINT, SIGTERM or SIGHUP came. Deliberately no std::exception: it is not an error to report.
struct Interrupted {
  int signal;
};

inline constexpr const char* kOutputFile = "output.txt";

// A new temporary directory, removed with all that it holds.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

struct Finished {
  std::size_t ticket = 0;
  Recording recording;
  std::string output;     // the end of what its processes printed
  Duration length{};      // with the start of the server
  std::string directory;  // good until the next wait()

  // Copies it to where `replay`, `shrink` and `report` can read it.
  void keep(const std::string& destination) const;
};

class Pool {
 public:
  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();  // stops what still runs

  std::size_t running() const { return jobs_.size(); }

  void start(std::size_t ticket, launch::Options options);

  // The next to end; nothing at the deadline. Throws Interrupted, and launch::Refusal for a run
  // that ended by an error of our own.
  std::optional<Finished> wait(Instant deadline = rules::kNever);

  // One run from start to end, while no other is going on.
  Finished run(const launch::Options& options);

 private:
  struct Job {
    std::size_t ticket;
    std::string directory;
    Instant started;
    std::unique_ptr<supervisor::RunHandle> run;
  };

  void check_signals();
  Finished finish(Job& job);

  supervisor::Signals signals_{SIGINT, SIGTERM, SIGHUP};
  Scratch scratch_;
  std::string spent_;  // the directory of the last to finish
  std::size_t started_ = 0;
  std::list<Job> jobs_;
};

}  // namespace fabric::sweep
