#include "command/supervisor/verify.h"

#include <sys/wait.h>

#include <array>

#include "command/launch/files.h"
#include "command/launch/status.h"

namespace fabric::supervisor {
namespace {

// The signal that asks the run to stop; zero if there is none.
int take_stop_request(const Post& post) {
  while (const auto signal = post.signals.take()) {
    if (signal->ssi_signo != SIGCHLD) return static_cast<int>(signal->ssi_signo);
  }
  const int request = take_request(post.channel).value_or(0);
  return request == kKeyboardRequest ? SIGINT : request;
}

bool is_zombie(pid_t child) {
  siginfo_t end{};
  ::waitid(P_PID, child, &end, WEXITED | WNOHANG | WNOWAIT);
  return end.si_pid != 0;
}

}  // namespace

void verify(const Post& post, Outcome& outcome) {
  const launch::Options& options = outcome.options;
  const bool finished = outcome.ending == Ending::kFinished &&
                        outcome.command.value_or(Exit{}).status == 0 &&
                        failed_role(outcome) == nullptr;
  if (options.verify.empty() || (!finished && outcome.ending != Ending::kUntil)) return;

  const pid_t verifier =
      launch::spawn({.words = {"/bin/sh", "-c", options.verify},
                     .environment = {{kScratchVariable, scratch_of(post.directory)}},
                     .streams = {launch::Streams::kNull, post.streams.err, post.streams.err},
                     .group = 0});
  // A sweep's timeout is made to fit CMD, and says nothing of how long it takes to judge CMD's
  // work.
  const Instant deadline =
      options.timeout ? Clock::now() + *options.timeout + std::chrono::minutes(1) : Instant::max();
  int stop = 0;
  while (stop == 0 && !is_zombie(verifier) && Clock::now() < deadline) {
    std::array<pollfd, 2> sources{{{post.channel, POLLIN}, {post.signals.fd(), POLLIN}}};
    launch::await_any(sources, deadline);
    stop = take_stop_request(post);
  }
  const bool ended = is_zombie(verifier);
  ::kill(verifier, SIGKILL);
  ::kill(-verifier, SIGKILL);
  const int status = launch::wait_for(verifier);
  if (stop != 0) {
    outcome.ending = Ending::kInterrupted;
    outcome.status = launch::kSignalled + stop;
  } else {
    outcome.verified = ended ? status : launch::kTimedOut;
  }
}

}  // namespace fabric::supervisor
