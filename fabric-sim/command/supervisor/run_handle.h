// One run, from the outside: start it, and learn how it ended. Any number may be live at once.
#pragma once

#include <sys/types.h>

#include <memory>

#include "base/fd.h"
#include "command/launch/directory.h"
#include "command/launch/options.h"
#include "command/launch/process.h"
#include "command/supervisor/exact.h"
#include "command/supervisor/outcome.h"

namespace fabric::supervisor {

// Forks a supervisor, so the caller must have no other thread. However the caller ends, SIGKILL
// included, the supervisor then stops the run and leaves nothing behind.
class RunHandle {
 public:
  // CMD gets `streams`; the server writes to streams.err. Nothing of ours is printed.
  // Throws launch::Refusal for a bad rule, event or option, before anything starts.
  explicit RunHandle(launch::Options options, launch::Streams streams = {});
  RunHandle(const RunHandle&) = delete;
  RunHandle& operator=(const RunHandle&) = delete;
  ~RunHandle();  // stops the run, and waits for that

  // Readable once the run has ended: poll it to wait for several runs.
  int fd() const { return channel_.get(); }

  const std::string& directory() const { return directory_->path(); }

  // Asks the run to end now, as if `signal` had interrupted it.
  void stop(int signal);

  // Tells the run of a Ctrl-C, which the terminal has also sent to CMD. A debugger or a shell lives
  // on after one; two within a second end the run.
  void keyboard_interrupt();

  // Blocks until every process and file of the run is gone. Call it once.
  Outcome wait();

 private:
  std::string collect();

  launch::Options options_;
  std::unique_ptr<launch::Directory> directory_;
  std::unique_ptr<SchedulerProcess> scheduler_;
  Fd channel_;
  pid_t supervisor_ = -1;
};

// A whole run in the foreground: SIGINT, SIGTERM and SIGHUP end it with Ending::kInterrupted.
Outcome run_to_end(const launch::Options& options, launch::Streams streams = {});

}  // namespace fabric::supervisor
