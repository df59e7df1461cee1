#include "device/engine/standby.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "base/error.h"
#include "base/task_stat.h"
#include "base/thread.h"
#include "device/engine/sandbox.h"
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
  std::snprintf(path.data(), path.size(), "%.4000s/sim/%lu.%d.standby", run_directory().data(),
                ids.st_ino, owner);
  return path;
}

void publish(pid_t owner, pid_t standby) {
  if (run_directory()[0] == '\0') return;
  std::array<char, 16> text;
  std::snprintf(text.data(), text.size(), "%d", standby);
  const FileName link = link_of(owner);
  ::syscall(SYS_unlinkat, AT_FDCWD, link.data(), 0);
  ::syscall(SYS_symlinkat, text.data(), AT_FDCWD, link.data());
}

void sleep_for(timespec interval) { ::syscall(SYS_nanosleep, &interval, nullptr); }

bool is_live_standby(pid_t process) {
  const TaskStat stat(TaskStat::open(process, process));
  return stat.state() != 'Z' && stat.name() == board::kStandbyName;
}

// It ends a program that asks for such a process.
bool is_under_valgrind() {
  const char* preloads = std::getenv("LD_PRELOAD");
  return preloads != nullptr && std::strstr(preloads, "/vgpreload_core-") != nullptr;
}

}  // namespace

Standby::Standby(std::array<pollfd, 2> sources, std::function<void()> round)
    : sources_(sources),
      round_(std::move(round)),
      bell_(checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "opening the standby's bell")) {}

void Standby::start() noexcept try {
  if (is_under_valgrind()) return;
  start_thread(board::kStandbyName.data(), [this] { keep(); });  // The standby inherits the name.
  resume();
} catch (const std::exception& error) {
  link::complain(error);
}

void Standby::enter(State state) {
  state_ = state;
  ::syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void Standby::await(std::initializer_list<State> states) {
  for (std::uint32_t now; std::ranges::count(states, now = state_) == 0;) futex_wait(state_, now);
}

void Standby::resume() {
  const SignalsBlocked handlers;
  const std::lock_guard lock(switching_);
  if (--suspensions_ != 0) return;
  enter(kWanted);
  await({kAbsent, kWatching, kWorking});
}

// Not in a round, where it would take the engine's lock to its grave.
void Standby::suspend() {
  const SignalsBlocked handlers;
  const std::lock_guard lock(switching_);
  ++suspensions_;
  for (std::uint32_t seen = kWatching; !state_.compare_exchange_strong(seen, kEnding);) {
    if (std::exchange(seen, kWatching) == kAbsent) return;
    ::sched_yield();
  }
  ::syscall(SYS_kill, process_, SIGKILL);
  await({kAbsent});
}

void Standby::keep() {
  // It sends no signal at its end, so the program's wait() does not see it.
  constexpr int kFlags = CLONE_VM | CLONE_FILES | CLONE_UNTRACED;
  const auto body = [](void* self) {
    static_cast<Standby*>(self)->watch();
    return 0;
  };
  const SignalsBlocked inherited;
  trace::on_behalf_of = owner_;
  OwnedLock::while_waiting = let_stopped_holder_finish;
  keepers_stat_ = TaskStat::open(owner_, ::gettid());
  alignas(16) std::array<std::byte, 256 << 10> stack;
  for (;; enter(kAbsent)) {
    await({kWanted});
    if (has_own_sandbox()) continue;  // It may kill a program that makes a process, as QEMU's does.
    process_ = raw_clone(body, stack.data() + stack.size(), kFlags, this);
    if (process_ < 0) continue;
    ::syscall(SYS_setpgid, process_, process_);  // Or Ctrl-Z would stop it too.
    if (!program_chose_tracer) ::syscall(SYS_prctl, PR_SET_PTRACER, process_);
    publish(owner_, process_);
    enter(kBorn);

    int status = 0;
    while (::syscall(SYS_wait4, process_, &status, __WALL, nullptr) < 0 && errno == EINTR) continue;
    if (state_ == kWorking) {  // It died in the middle of a round, and so the device has.
      ::syscall(SYS_kill, owner_, WTERMSIG(status));
      ::syscall(SYS_kill, owner_, SIGKILL);
    }
  }
}

void Standby::watch() {
  ::syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  if (::syscall(SYS_getppid) != owner_) return;
  await({kBorn});
  enter(kWatching);
  for (bool standing_in = false;;) {
    const std::uint32_t seen = progress_;
    if (!standing_in) sleep_for(kWatchInterval);
    std::uint32_t watching = kWatching;
    standing_in = progress_ == seen && TaskStat(keepers_stat_).is_stopped() &&
                  state_.compare_exchange_strong(watching, kWorking);
    if (standing_in) {
      round_();
      state_ = kWatching;
    }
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
  const std::uint64_t one = 1;
  ++progress_;
  if (asleep_ && asleep_.exchange(false)) ::syscall(SYS_write, bell_.get(), &one, sizeof one);
}

void Standby::await_end(pid_t owner) {
  constexpr timespec kInterval{.tv_nsec = 100'000};
  constexpr int kMostIntervals =
      100'000;  // In case the link is stale, and names another's standby.
  if (run_directory()[0] == '\0' || owner == 0) return;
  const int callers_errno = errno;
  const FileName link = link_of(owner);
  std::array<char, 16> text{};
  if (::syscall(SYS_readlinkat, AT_FDCWD, link.data(), text.data(), text.size() - 1) > 0) {
    const pid_t standby = std::atoi(text.data());
    for (int i = 0; i < kMostIntervals && is_live_standby(standby); ++i) {
      sleep_for(kInterval);
    }
    ::syscall(SYS_unlinkat, AT_FDCWD, link.data(), 0);
  }
  errno = callers_errno;
}

}  // namespace fabric::engine
