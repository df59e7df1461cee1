// A run has two processes of ours: the caller, and a supervisor forked from it. Each cleans up if
// the other is killed. The supervisor leaves the caller's process group, so that it outlives a
// signal to the whole job; CMD rejoins that group, and so keeps the terminal.
#include "command/supervisor/run_handle.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.h"
#include "command/launch/files.h"
#include "command/launch/members.h"
#include "command/launch/status.h"
#include "command/supervisor/supervisor.h"

namespace fabric::supervisor {
namespace {

// Does what exec would. Other runs' channels and locks must close when the caller dies.
void close_callers_descriptors(std::initializer_list<int> keep) {
  for (const std::string& name : launch::list_directory("/proc/self/fd")) {
    const int fd = std::atoi(name.c_str());
    if (::fcntl(fd, F_GETFD) == FD_CLOEXEC && std::ranges::find(keep, fd) == keep.end())
      ::close(fd);
  }
}

// Returns the group that was left. There is no way back to one outside our PID namespace.
std::optional<pid_t> leave_process_group() {
  const pid_t group = ::getpgrp();
  if (group == 0) return std::nullopt;
  ::setpgid(0, 0);
  return group;
}

void record_error(Outcome& outcome, const std::string& message) {
  outcome.ending = Ending::kError;
  outcome.status = launch::kOwnError;
  if (outcome.error.empty()) outcome.error = message;
}

[[noreturn]] void be_supervisor(Plan& plan, launch::Directory& directory, launch::Streams streams,
                                int channel, const SchedulerProcess* scheduler) noexcept {
  // Nothing may end or stop us before we have cleaned up. Those that ask us to are read below.
  sigset_t all;
  sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  close_callers_descriptors({channel, directory.lock(), streams.in, streams.out, streams.err,
                             scheduler != nullptr ? scheduler->socket() : -1});
  std::optional<pid_t> foreground = leave_process_group();
  if (plan.options.debugged_node != 0) foreground.reset();  // Ctrl-C is for gdb alone.

  Outcome outcome{.options = plan.options};
  try {
    Signals signals{SIGCHLD, SIGINT, SIGTERM, SIGHUP};
    const Post post{directory.path(), streams, foreground, channel, signals, scheduler};
    (plan.delegate != nullptr ? delegate : supervise)(plan, post, outcome);
  } catch (const std::exception& error) {
    record_error(outcome, error.what());
  }
  plan.backend.reset();
  directory.remove();

  try {
    if (const std::string& out = plan.options.out; !out.empty()) {
      launch::write_file(out + '/' + kOutcomeFile, to_json(outcome));
    }
  } catch (const std::exception& error) {
    record_error(outcome, error.what());
  }
  try {
    launch::write_all(channel, to_json(outcome), "the outcome");
  } catch (const std::exception&) {
    ::_exit(launch::kOwnError);  // the caller has gone
  }
  ::_exit(0);
}

// A supervisor that left a request unread ends the stream with a reset.
std::string receive_to_end(int channel) {
  std::string text;
  std::array<char, 4096> buffer;
  for (ssize_t size = 0; (size = ::read(channel, buffer.data(), buffer.size())) != 0;) {
    if (size < 0 && errno != EINTR) break;
    if (size > 0) text.append(buffer.data(), size);
  }
  return text;
}

}  // namespace

RunHandle::RunHandle(launch::Options options, launch::Streams streams) {
  Plan plan = make_plan(std::move(options));
  options_ = plan.options;
  directory_ = std::make_unique<launch::Directory>(launch::shell_join(options_.command));
  if (options_.exact) scheduler_ = std::make_unique<SchedulerProcess>(options_, directory());

  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()),
          "cannot make a socket");
  channel_ = Fd(ends[0]);
  const Fd other_end(ends[1]);
  supervisor_ = checked(::fork(), "cannot start the supervisor");
  if (supervisor_ != 0) return;
  channel_.reset();
  be_supervisor(plan, *directory_, streams, other_end.get(), scheduler_.get());
}

RunHandle::~RunHandle() {
  if (supervisor_ < 0) return;
  stop(SIGTERM);
  collect();
}

void RunHandle::stop(int signal) { send_request(channel_.get(), signal); }

void RunHandle::keyboard_interrupt() { send_request(channel_.get(), kKeyboardRequest); }

std::string RunHandle::collect() {
  std::string json = receive_to_end(channel_.get());
  while (::waitpid(supervisor_, nullptr, 0) < 0 && errno == EINTR) {
  }
  supervisor_ = -1;
  scheduler_.reset();
  if (json.empty()) launch::kill_members(directory_->path());
  directory_.reset();
  return json;
}

Outcome RunHandle::wait() {
  const std::string json = collect();
  Outcome outcome = json.empty() ? Outcome{} : parse_outcome(json);
  if (json.empty()) record_error(outcome, "the run's supervisor was killed");
  outcome.options = options_;
  return outcome;
}

Outcome run_to_end(const launch::Options& options, launch::Streams streams) {
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  RunHandle run(options, streams);
  std::array<pollfd, 2> sources{{{run.fd(), POLLIN}, {signals.fd(), POLLIN}}};
  while (sources[0].revents == 0) {
    launch::await_any(sources);
    while (const auto signal = signals.take()) {
      if (signal->ssi_signo == SIGINT && signal->ssi_code == SI_KERNEL) {
        run.keyboard_interrupt();
      } else {
        run.stop(static_cast<int>(signal->ssi_signo));
      }
    }
  }
  return run.wait();
}

}  // namespace fabric::supervisor
