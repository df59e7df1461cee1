// usage: scheduler RUN_DIRECTORY PREEMPTIONS FOLLOWED_JOURNAL DEBUGGED_NODE TIMEOUT_NS
//
// The command starts it for an --exact run; PREEMPTIONS and FOLLOWED_JOURNAL may be empty. Standard
// input is a socket, on which the supervisor sends its process ID. The answer is '+' and the
// seccomp program that it must install, or '-' and why the run cannot be exact.
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdio>

#include "base/error.h"
#include "scheduler/scheduler.h"

namespace fabric::scheduler {
namespace {

// One thread runs at a time, and to wake one on another processor takes several times as long. So
// the run keeps to one: if possible, one that no other run has claimed with an abstract socket
// name.
Fd keep_to_one_processor(pid_t supervisor) {
  cpu_set_t allowed;
  checked(::sched_getaffinity(0, sizeof allowed, &allowed), "sched_getaffinity");
  Fd claim(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  int chosen = ::sched_getcpu();
  for (int step = 0; step < CPU_SETSIZE; ++step) {
    const int processor = (chosen + step) % CPU_SETSIZE;
    if (!CPU_ISSET(processor, &allowed)) continue;
    sockaddr_un name{.sun_family = AF_UNIX};
    ("fabric-sim cpu " + std::to_string(processor))
        .copy(name.sun_path + 1, sizeof name.sun_path - 1);
    if (::bind(claim.get(), reinterpret_cast<sockaddr*>(&name), sizeof name) != 0) continue;
    chosen = processor;
    break;
  }
  CPU_ZERO(&allowed);
  CPU_SET(chosen, &allowed);
  for (const pid_t process : {0, supervisor})
    ::sched_setaffinity(process, sizeof allowed, &allowed);
  return claim;
}

void prepare_self() {
  // SIGCHLD is waited for. The supervisor decides when the run ends.
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  ::prctl(PR_SET_PDEATHSIG, 0);
  ::prctl(PR_SET_TIMERSLACK, 1);
#ifndef __SANITIZE_ADDRESS__  // Its allocator reads the clock.
  // As in the threads that we trace. In a virtual machine, to switch between the two settings makes
  // a stop a third dearer.
  ::prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
#endif
  rlimit files{};  // two for each thread
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
}

void reply(const std::string& message) {
  ::send(STDIN_FILENO, message.data(), message.size(), MSG_NOSIGNAL);
}

int serve(char** arguments) try {
  prepare_self();
  pid_t supervisor = 0;
  if (::recv(STDIN_FILENO, &supervisor, sizeof supervisor, 0) != sizeof supervisor) return 0;
  const std::unique_ptr<board::Run> run = board::Run::open(arguments[0]);
  Orders orders{.followed = arguments[2],
                .debugged_node = std::stoi(arguments[3]),
                .timeout = Duration(std::stoll(arguments[4]))};
  if (*arguments[1] != '\0') orders.preemptions = schedule::parse_preemptions(arguments[1]);
  Timers::check_kernel();
  const Fd claim = keep_to_one_processor(supervisor);
  Scheduler scheduler(*run, supervisor, orders);

  std::string program = "+";
  for (const sock_filter& instruction : seccomp_filter()) program += bytes_of(instruction);
  reply(program);
  scheduler.run();
  return 0;
} catch (const std::exception& error) {
  reply('-' + std::string(error.what()));
  return 1;
}

}  // namespace
}  // namespace fabric::scheduler

int main(int count, char** arguments) {
  if (count == 6) return fabric::scheduler::serve(arguments + 1);
  std::fputs("This program is a part of fabric-sim run --exact.\n", stderr);
  return 2;
}
