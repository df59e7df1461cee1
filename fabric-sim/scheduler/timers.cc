#include "scheduler/timers.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <sys/timerfd.h>

#include <algorithm>

#include "base/error.h"
#include "scheduler/descriptors.h"

namespace fabric::scheduler {
namespace {

timespec from_timeval(timeval time) { return {time.tv_sec, time.tv_usec * 1000}; }
timeval to_timeval(timespec time) { return {time.tv_sec, time.tv_nsec / 1000}; }

// This wakes its readers at once, where a real timer would do so from an interrupt, a little later.
int expire(const Fd& timer) {
  constexpr unsigned long kSetTicks = _IOW('T', 0, std::uint64_t);
  std::uint64_t unread = 0;
  pollfd expired{timer.get(), POLLIN};
  if (::poll(&expired, 1, 0) == 1 && ::read(timer.get(), &unread, sizeof unread) < 0) return -1;
  return ::ioctl(timer.get(), kSetTicks, &++unread);
}

void send_notice(pid_t process, int id, const sigevent& notice) {
  siginfo_t signal{};
  signal.si_signo = notice.sigev_signo;
  signal.si_code = SI_TIMER;
  signal.si_timerid = id;
  signal.si_value = notice.sigev_value;
  if (notice.sigev_notify == SIGEV_THREAD_ID) {
    ::syscall(SYS_rt_tgsigqueueinfo, process, notice._sigev_un._tid, signal.si_signo, &signal);
  } else if (notice.sigev_notify != SIGEV_NONE) {
    ::syscall(SYS_rt_sigqueueinfo, process, signal.si_signo, &signal);
  }
}

}  // namespace

void Timers::check_kernel() {
  const Fd timer(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
  const Fd copy = borrow(::getpid(), ::getpid(), timer.get());
  checked(copy.get(), "pidfd_getfd");
  checked(expire(copy), "TFD_IOC_SET_TICKS, which needs CONFIG_CHECKPOINT_RESTORE");
}

Timers::Timer& Timers::timer_of(const Task& task, Kind kind, int id) {
  return timers_.try_emplace({task.process->name, kind, id}, Timer{task.process}).first->second;
}

itimerspec Timers::setting_of(const Timer& timer) const {
  const Duration left =
      timer.due == kNever ? Duration() : std::max(timer.due - time_.now(), schedule::kTick);
  return {to_timespec(timer.interval), to_timespec(left)};
}

bool Timers::set(Timer& timer, const itimerspec& setting, bool absolute) {
  const std::optional<Instant> due = time_.end_of(setting.it_value, absolute);
  const std::optional<Instant> period = time_.end_of(setting.it_interval, false);
  if (!due || !period) return false;
  const bool disarms = setting.it_value.tv_sec == 0 && setting.it_value.tv_nsec == 0;
  timer.due = disarms ? kNever : *due;
  timer.interval = *period == kNever ? Duration() : *period - time_.now() - schedule::kTick;
  return true;
}

// timerfd_settime and timer_settime take the same arguments.
long Timers::set_and_get(const Task& task, Timer& timer) {
  static_assert(TFD_TIMER_ABSTIME == TIMER_ABSTIME);
  const Registers& call = task.registers;
  const itimerspec before = setting_of(timer);
  const auto setting = task.memory().load<itimerspec>(call.argument(2));
  if (!setting) return -EFAULT;
  if (!set(timer, *setting, (call.argument(1) & TIMER_ABSTIME) != 0)) return -EINVAL;
  return task.memory().store(call.argument(3), before) ? 0 : -EFAULT;
}

long Timers::set_alarm(const Task& task) {
  const Registers& call = task.registers;
  Timer& timer = timer_of(task, Kind::kAlarm, 0);
  const itimerspec before = setting_of(timer);
  if (call.call() == SYS_alarm) {
    set(timer, {.it_value = {static_cast<unsigned>(call.argument(0)), 0}}, false);
    return before.it_value.tv_sec + (before.it_value.tv_nsec != 0 ? 1 : 0);
  }
  const bool sets = call.call() == SYS_setitimer;
  const itimerval setting = task.memory().load<itimerval>(call.argument(1)).value_or(itimerval{});
  if (sets &&
      !set(timer, {from_timeval(setting.it_interval), from_timeval(setting.it_value)}, false))
    return -EINVAL;
  const itimerval old{to_timeval(before.it_interval), to_timeval(before.it_value)};
  return task.memory().store(call.argument(sets ? 2 : 1), old) ? 0 : -EFAULT;
}

std::optional<long> Timers::answer(const Task& task) {
  const Registers& call = task.registers;
  const int id = static_cast<int>(call.argument(0));
  const bool posix = call.call() != SYS_timerfd_settime && call.call() != SYS_timerfd_gettime;
  const auto known =
      timers_.find({task.process->name, posix ? Kind::kPosix : Kind::kDescriptor, id});
  switch (call.call()) {
    case SYS_timerfd_settime: {
      Timer& timer = timer_of(task, Kind::kDescriptor, id);
      if (!timer.file) timer.file = borrow(task, id);  // It is a duplicate, or inherited.
      // It proves to be a timer, and forgets an expiry that was not read.
      const itimerspec never{};
      if (::timerfd_settime(timer.file.get(), 0, &never, nullptr) == 0)
        return set_and_get(task, timer);
      note_closing(task);
      return std::nullopt;
    }
    case SYS_timer_settime:
      return known != timers_.end() ? set_and_get(task, known->second) : -EINVAL;
    case SYS_timer_gettime:
    case SYS_timerfd_gettime:
      if (known == timers_.end()) return std::nullopt;
      return task.memory().store(call.argument(1), setting_of(known->second)) ? 0 : -EFAULT;
    case SYS_timer_delete:
      if (known != timers_.end()) timers_.erase(known);
      return std::nullopt;
    default:
      // Computing takes no time, so the timers that count it never fire.
      return call.call() == SYS_alarm || id == ITIMER_REAL ? set_alarm(task) : 0;
  }
}

void Timers::note_creation(const Task& task, int result) {
  const Registers& call = task.registers;
  if (call.call() == SYS_timerfd_create) {
    timer_of(task, Kind::kDescriptor, result) = {.process = task.process,
                                                 .file = borrow(task, result)};
    return;
  }
  const int id = task.memory().load<int>(call.argument(2)).value_or(0);
  const sigevent usual{.sigev_value = {.sival_int = id}, .sigev_signo = SIGALRM};
  timer_of(task, Kind::kPosix, id).notice =
      task.memory().load<sigevent>(call.argument(1)).value_or(usual);
}

void Timers::note_closing(const Task& task) {
  timers_.erase(
      {task.process->name, Kind::kDescriptor, static_cast<int>(task.registers.argument(0))});
}

void Timers::note_exec(const Process& process) {
  std::erase_if(timers_, [&](const auto& entry) {
    const auto& [name, kind, id] = entry.first;
    return name == process.name && (kind == Kind::kPosix || (kind == Kind::kDescriptor &&
                                                             !borrow(process.id, process.id, id)));
  });
}

void Timers::note_end(const Process& process) {
  std::erase_if(timers_, [&](const auto& entry) { return entry.second.process.get() == &process; });
}

Instant Timers::earliest() const {
  Instant earliest = kNever;
  for (const auto& [key, timer] : timers_) earliest = std::min(earliest, timer.due);
  return earliest;
}

auto Timers::earliest_of(auto& timers) {
  return std::ranges::min_element(timers, {}, [](const auto& entry) { return entry.second.due; });
}

bool Timers::earliest_sends_signal() const {
  return std::get<Kind>(earliest_of(timers_)->first) != Kind::kDescriptor;
}

void Timers::fire_earliest() {
  const auto first = earliest_of(timers_);
  const auto& [name, kind, id] = first->first;
  Timer& timer = first->second;
  timer.due =
      timer.interval == Duration() ? kNever : std::max(timer.due + timer.interval, time_.now());
  if (kind == Kind::kDescriptor) expire(timer.file);
  if (kind == Kind::kAlarm) ::kill(timer.process->id, SIGALRM);
  if (kind == Kind::kPosix) send_notice(timer.process->id, id, timer.notice);
}

}  // namespace fabric::scheduler
