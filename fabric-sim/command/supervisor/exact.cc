#include "command/supervisor/exact.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <array>

#include "base/error.h"
#include "command/launch/installation.h"
#include "command/launch/process.h"
#include "command/launch/status.h"

namespace fabric::supervisor {
namespace {

void submit_to_scheduler(int socket, pid_t scheduler) {
  // Addresses order hash tables, and so a program's calls.
  checked(::personality(ADDR_NO_RANDOMIZE), "personality");
  ::prctl(PR_SET_PTRACER, scheduler);
  const pid_t self = ::getpid();
  ::send(socket, &self, sizeof self, MSG_NOSIGNAL);

  char verdict = 0;
  std::array<sock_filter, 512> rest{};
  std::array<iovec, 2> parts{{{&verdict, 1}, {rest.data(), sizeof rest - 1}}};
  const ssize_t size = ::readv(socket, parts.data(), parts.size());
  if (verdict != '+') {
    throw std::runtime_error(size > 0 ? reinterpret_cast<const char*>(rest.data())
                                      : "the scheduler did not start");
  }
  const sock_fprog program{static_cast<unsigned short>(size / sizeof(sock_filter)), rest.data()};
  checked(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl");
  checked(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program),
          "seccomp");
  checked(::prctl(PR_SET_TSC, PR_TSC_SIGSEGV), "trapping the cycle counter");
}

}  // namespace

void check_exactness(const launch::Options& options) {
  if (!options.exact) {
    if (!options.preempt.empty()) throw launch::Refusal("--preempt needs --exact");
    return;
  }
  if (options.backend != "sim" || !options.image.empty())
    throw launch::Refusal("--exact needs the sim back end, and no --image");
#ifndef __x86_64__
  throw launch::Refusal("--exact needs an x86-64 processor");
#endif
}

SchedulerProcess::SchedulerProcess(const launch::Options& options, const std::string& directory) {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()),
          "cannot make a socket");
  socket_ = Fd(ends[0]);
  const Fd its_end(ends[1]);
  pid_ = launch::spawn(
      {.words = {launch::installed("libexec/fabric-sim/scheduler"), directory, options.preempt,
                 options.followed_schedule, std::to_string(options.debugged_node),
                 std::to_string(options.timeout.value_or(Duration()).count())},
       .streams = {its_end.get(), launch::Streams::kNull, launch::Streams::kNull},
       .group = 0});
}

SchedulerProcess::~SchedulerProcess() {
  ::shutdown(socket_.get(), SHUT_RDWR);  // It may never have been joined.
  while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void SchedulerProcess::join() const try {
  submit_to_scheduler(socket_.get(), pid_);
} catch (const std::exception& error) {
  const std::string_view why = error.what();
  const bool refused = why.ends_with("not permitted") || why.ends_with("not implemented");
  throw std::runtime_error(
      "--exact: " + std::string(why) +
      (refused ? ". It cannot run under a debugger or within another exact run, and Docker needs "
                 "--cap-add SYS_PTRACE --security-opt seccomp=unconfined"
               : ""));
}

}  // namespace fabric::supervisor
