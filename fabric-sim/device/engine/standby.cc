#include "device/engine/standby.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/thread.h"
#include "device/engine/tasks.h"
#include "device/link/complaint.h"
#include "shared/board/standby.h"
#include "shared/trace/writer.h"

// The keeper and the standby use bare system calls: a sanitizer would take them for one thread.
namespace fabric::engine {
namespace {

// How soon a stop is noticed. It is longer than the device's tick, so that a standby need not be
// woken for each.
constexpr timespec kWatchInterval{.tv_nsec = 20'000'000};

using FileName = std::array<char, PATH_MAX>;

// Copied at the first call, when the library is loaded, before the program can change it.
const FileName& run_directory() {
  static const FileName copy = [] {
    FileName path{};
    const char* directory = std::getenv("FABRIC_RUN");
    if (directory != nullptr) std::strncpy(path.data(), directory, path.size() - 1);
    return path;
  }();
  return copy;
}

// A symbolic link to the standby's process ID. Containers that share a run have IDs of their own.
FileName link_of(pid_t owner) {
  struct stat ids {};
  ::syscall(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &ids, 0);
  FileName path{};
  if (run_directory()[0] == '\0') return path;
  std::snprintf(path.data(), path.size(), "%.4000s/sim/%lu.%d.standby", run_directory().data(),
                ids.st_ino, owner);
  return path;
}

void publish(pid_t owner, pid_t standby) {
  std::array<char, 16> text;
  std::snprintf(text.data(), text.size(), "%d", standby);
  const FileName link = link_of(owner);
  ::syscall(SYS_unlinkat, AT_FDCWD, link.data(), 0);
  ::syscall(SYS_symlinkat, text.data(), AT_FDCWD, link.data());
}

void sleep_for(timespec interval) { ::syscall(SYS_nanosleep, &interval, nullptr); }

// It ends a program that asks for such a process.
bool is_under_valgrind() {
  const char* preloads = std::getenv("LD_PRELOAD");
  return preloads != nullptr && std::strstr(preloads, "/vgpreload_core-") != nullptr;
}

}  // namespace

Standby::Standby(std::array<pollfd, 2> sources, const OwnedLock& lock, std::function<void()> round)
    : sources_(sources),
      lock_(lock),
      round_(std::move(round)),
      bell_(checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "opening the standby's bell")) {}

void Standby::start() noexcept try {
  if (is_under_valgrind()) return;
  // The standby inherits the name. Both must be ready before the program can stop or exec.
  start_thread(board::kStandbyName.data(), [this] { keep(); });
  for (std::uint32_t seen = 0; (seen = started_) < 2;) futex_wait(started_, seen);
} catch (const std::exception& error) {
  link::complain(error);
}

// It would die anyway, but as an orphan, which somebody else would have to reap.
void Standby::stop() {
  const pid_t standby = living_;
  if (standby != 0 && ::syscall(SYS_kill, standby, SIGKILL) == 0) {
    ::syscall(SYS_wait4, standby, nullptr, __WALL, nullptr);
  }
}

void Standby::keep() {
  constexpr int kFlags = CLONE_VM | CLONE_FILES | CLONE_FS | CLONE_UNTRACED | CLONE_PARENT_SETTID |
                         CLONE_CHILD_CLEARTID;  // and no signal at its end, which wait() would see
  const auto body = [](void* self) {
    static_cast<Standby*>(self)->watch();
    return 0;
  };
  const SignalsBlocked inherited;
  keeper_ = ::gettid();
  trace::on_behalf_of = owner_;
  OwnedLock::while_waiting = let_stopped_holder_finish;
  alignas(16) std::array<std::byte, 256 << 10> stack;
  for (pid_t standby = 0; standby == 0 || outlive(standby);) {
    dismissed_ = false;
    standby =
        raw_clone(body, stack.data() + stack.size(), kFlags, this, &living_, nullptr, &living_);
    if (standby > 0) {
      ::syscall(SYS_setpgid, standby, standby);  // Or Ctrl-Z would stop it too.
      if (!program_chose_tracer) ::syscall(SYS_prctl, PR_SET_PTRACER, standby);
      publish(owner_, standby);
    } else {
      ++started_;
    }
    futex_advance(started_, 1);
    if (standby < 0) return;
  }
}

// Waits for the standby's end. True if another is to follow.
bool Standby::outlive(pid_t standby) {
  // With a timeout, a signal ends the wait. The one that cannot be blocked is libc's, for setuid():
  // the standby must not keep privileges that its owner has given up, and could not be killed.
  constexpr timespec kLong{.tv_sec = 1 << 24};
  while (living_ != 0) {
    if (::syscall(SYS_futex, &living_, FUTEX_WAIT, standby, &kLong) != 0 && living_ != 0) {
      dismissed_ = true;
      ring();
    }
  }
  int status = 0;
  ::syscall(SYS_wait4, standby, &status, __WALL, nullptr);
  // It died in the middle of a round, and so the device has.
  if (lock_.is_mine()) {
    ::syscall(SYS_kill, owner_, WTERMSIG(status));
    ::syscall(SYS_kill, owner_, SIGKILL);
  }
  return dismissed_;
}

void Standby::watch() {
  ::syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  futex_advance(started_, 1);
  if (!Task(keeper_).lives_as(board::kStandbyName)) return;  // It died too soon to tell us.
  for (bool standing_in = false; !dismissed_;) {
    const std::uint32_t seen = progress_;
    if (!standing_in) sleep_for(kWatchInterval);
    standing_in = progress_ == seen && Task(keeper_).is_stopped();
    if (standing_in) round_();
    if (standing_in || seen % 2 == 0) sleep_until_needed(seen);
  }
}

// The thread may take what woke it before we see it, and then be stopped. So either it sees us
// asleep and rings, or we see that it has begun.
void Standby::sleep_until_needed(std::uint32_t seen) {
  std::array<pollfd, 3> sources{sources_[0], sources_[1], {bell_.get(), POLLIN}};
  asleep_ = true;
  if (progress_ == seen) ::syscall(SYS_ppoll, sources.data(), sources.size(), nullptr, nullptr, 0);
  asleep_ = false;
  std::uint64_t rings = 0;
  if (sources[2].revents == POLLIN) ::syscall(SYS_read, bell_.get(), &rings, sizeof rings);
}

void Standby::on_round_start() {
  ++progress_;
  if (asleep_ && asleep_.exchange(false)) ring();
}

void Standby::ring() const {
  const std::uint64_t one = 1;
  ::syscall(SYS_write, bell_.get(), &one, sizeof one);
}

void Standby::await_end(pid_t owner) {
  constexpr timespec kInterval{.tv_nsec = 100'000};
  constexpr int kMostIntervals =
      100'000;  // In case the link is stale, and names another's standby.
  const int callers_errno = errno;
  const FileName link = link_of(owner);
  std::array<char, 16> text{};
  if (::syscall(SYS_readlinkat, AT_FDCWD, link.data(), text.data(), text.size() - 1) > 0) {
    const pid_t standby = std::atoi(text.data());
    for (int i = 0; i < kMostIntervals && Task(standby).lives_as(board::kStandbyName); ++i) {
      sleep_for(kInterval);
    }
    ::syscall(SYS_unlinkat, AT_FDCWD, link.data(), 0);
    // After exec, it is still this process's child.
    if (owner == ::getpid()) ::syscall(SYS_wait4, standby, nullptr, __WCLONE | WNOHANG, nullptr);
  }
  errno = callers_errno;
}

}  // namespace fabric::engine
