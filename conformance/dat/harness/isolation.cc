// Forks without exec, which matters in an emulated guest, and kills the whole group afterwards.
#include "harness/isolation.h"

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "base/error.h"
#include "harness/fault.h"
#include "harness/observations.h"
#include "harness/program.h"
#include "harness/settings.h"
#include "harness/tags.h"

namespace conformance {
namespace {

constexpr int kFailedStatus = 1;
constexpr int kSkippedStatus = 77;
// Not 0, which a provider that calls exit() could give.
constexpr int kPassedStatus = 78;

class FirstFailure : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (result.passed()) return;
    if (result.failed() && result.file_name()) {
      std::printf("%s:%d: ", basename(result.file_name()), result.line_number());
    }
    std::printf("%s\n", result.summary());
    std::fflush(stdout);
    _exit(result.skipped() ? kSkippedStatus : kFailedStatus);
  }
};

[[noreturn]] void be_the_test(const std::string& test, int output, int observations) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  send_observations_to(observations);
  testing::GTEST_FLAG(filter) = test;
  const bool passed =
      RUN_ALL_TESTS() == 0 && testing::UnitTest::GetInstance()->successful_test_count() == 1;
  const int status = passed ? kPassedStatus : kFailedStatus;
  // exit() lets the sanitizers look for leaks, and unloads a provider whose IAs are all closed.
  if (!beyond_dat()) _exit(status);
  std::exit(status);
}

// Leaves the child unreaped, so that its process group cannot yet be another's.
bool ends_in_time(pid_t child) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  const auto deadline = std::chrono::steady_clock::now() + settings.timeout;
  siginfo_t info{};
  while (waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0 &&
         std::chrono::steady_clock::now() < deadline) {
    const timespec slice{.tv_nsec = 200'000'000};
    sigtimedwait(&signals, nullptr, &slice);
  }
  sigprocmask(SIG_UNBLOCK, &signals, nullptr);
  return info.si_pid == child;
}

}  // namespace

void end_at_first_failure() {
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new FirstFailure);
}

const char* name_of(Verdict verdict) {
  constexpr const char* kNames[] = {"passed", "failed", "crashed", "hung", "skipped"};
  return kNames[static_cast<int>(verdict)];
}

Outcome run_isolated(const std::string& test) {
  const fabric::Fd output = memory_file();
  const fabric::Fd observations = memory_file();
  std::fflush(stdout);
  const pid_t child = fabric::checked(fork(), "fork");
  if (child == 0) be_the_test(test, output.get(), observations.get());

  setpgid(child, child);
  const bool in_time = ends_in_time(child);
  kill(-child, SIGKILL);
  int status = 0;
  waitpid(child, &status, 0);

  Outcome outcome{Verdict::kFailed, content_of(output), content_of(observations)};
  if (!in_time) {
    outcome.verdict = Verdict::kHung;
  } else if (WIFSIGNALED(status)) {
    outcome.verdict = Verdict::kCrashed;
    outcome.output.append(strsignal(WTERMSIG(status))).append("\n");
  } else if (WEXITSTATUS(status) == kPassedStatus) {
    outcome.verdict = Verdict::kPassed;
  } else if (WEXITSTATUS(status) == kSkippedStatus) {
    outcome.verdict = Verdict::kSkipped;
  }
  if (outcome.verdict != Verdict::kPassed) remove_all_faults();
  return outcome;
}

}  // namespace conformance
