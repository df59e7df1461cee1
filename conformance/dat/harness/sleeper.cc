// Asks the kernel whether the thread sleeps, since DAT has no way to tell that fits every call.
#include "harness/sleeper.h"

#include <unistd.h>

#include <csignal>
#include <fstream>

#include "harness/settings.h"

namespace conformance {
namespace {

bool is_asleep(pid_t thread) {
  std::string stat;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), stat);
  return stat.find(") S ") != stat.npos;
}

}  // namespace

Sleeper::Sleeper(std::function<void()> wait, Where where)
    : where_(where), thread_([this, wait = std::move(wait)] {
        id_ = gettid();
        wait();
        done_ = true;
      }) {
  // Several looks in a row, so as not to mistake a short wait for a lock.
  int looks = 0;
  eventually(
      [&] {
        if (done_) fail("the call did not block", where);
        looks = id_ && is_asleep(id_) ? looks + 1 : 0;
        return looks == 5;
      },
      where);
}

void Sleeper::wakes(Where where) {
  if (!thread_.joinable()) return;
  eventually([&] { return done_.load(); }, where);
  thread_.join();
}

void Sleeper::sleeps_on(Where where) const {
  usleep(kMoment);
  if (done_) fail("the waiter woke", where);
}

void Sleeper::interrupt(Where where) {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  sigaction(SIGUSR1, &action, nullptr);
  eventually(
      [&] {
        tgkill(getpid(), id_, SIGUSR1);
        return done_.load();
      },
      where);
}

Result wait_for_ever(DAT_EVD_HANDLE evd, DAT_COUNT threshold, Where where) {
  DAT_EVENT event{};
  DAT_COUNT more = 0;
  return dat::evd_wait(evd, DAT_TIMEOUT_INFINITE, threshold, &event, &more, where);
}

}  // namespace conformance
