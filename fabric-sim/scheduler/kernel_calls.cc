#include "scheduler/kernel_calls.h"

#include <sys/socket.h>
#include <sys/time.h>

#include <algorithm>

#include "scheduler/futexes.h"
#include "scheduler/terminals.h"

namespace fabric::scheduler {
namespace {

using namespace std::chrono_literals;
using CallKind = SystemCall::Kind;

// Results that the kernel turns into EINTR or into the same call again, before a program sees them.
constexpr long kRestartAlways = -513;
constexpr long kRestartUnlessHandled = -514;
constexpr long kRestartIfAsked = -512;
constexpr long kRestartFromBlock = -516;

// Linux's usual slack. It also keeps a loop around the shortest sleep from holding the clock back.
constexpr Duration kShortestSleep = 50us;
// In real time, before the run goes on without a thread that waits for the world outside.
constexpr Duration kOutsideWait = 100ms;

bool has_limit(const Task& task, const Limit& limit) {
  if (limit.unit == Limit::Unit::kNone) return false;
  const std::uint64_t value = task.registers.argument(limit.argument);
  return limit.unit == Limit::Unit::kMilliseconds ? static_cast<int>(value) >= 0 : value != 0;
}

std::optional<timespec> time_given(const Task& task, const Limit& limit) {
  const std::uint64_t value = task.registers.argument(limit.argument);
  switch (limit.unit) {
    case Limit::Unit::kMilliseconds:
      return to_timespec(std::chrono::milliseconds(static_cast<int>(value)));
    case Limit::Unit::kTimeval:
      if (const auto time = task.memory().load<timeval>(value))
        return timespec{time->tv_sec + time->tv_usec / 1'000'000, time->tv_usec % 1'000'000 * 1000};
      return std::nullopt;
    case Limit::Unit::kTimespec: return task.memory().load<timespec>(value);
    default: return std::nullopt;
  }
}

// Gives the time at which the call is to end.
Instant take_limit_away(const World& world, Task& task) {
  const std::optional<Instant> earlier = std::exchange(task.restart_limit, std::nullopt);
  const Limit limit = limit_of(task.registers);
  std::optional<Instant> end = end_of_call(world, task);
  if (!end || !has_limit(task, limit)) return kNever;

  const bool sleeps = task.call().kind == CallKind::kSleep;
  Registers changed = task.registers;
  if (sleeps) {
    changed.set_call(SYS_pause);
    end = std::max(*end, world.time.now() + kShortestSleep);
  } else {
    changed.set_argument(limit.argument, limit.unit == Limit::Unit::kMilliseconds ? -1 : 0);
  }
  task.tracee.set_registers(changed);
  return earlier.value_or(*end);
}

// What the kernel would have written, had it kept the time.
void report_time_left(const World& world, const Task& task, bool interrupted) {
  const Registers& call = task.registers;
  const Limit limit = limit_of(call);
  const timespec left = to_timespec(std::max(task.wakes - world.time.now(), Duration()));
  if (task.call().kind == CallKind::kSleep) {
    if (interrupted && !limit.absolute)
      task.memory().store(call.argument(limit.argument + 1), left);
  } else if (limit.unit == Limit::Unit::kTimeval) {
    task.memory().store(call.argument(limit.argument), timeval{left.tv_sec, left.tv_nsec / 1000});
  } else if (call.call() == SYS_ppoll || call.call() == SYS_pselect6) {
    task.memory().store(call.argument(limit.argument), left);
  }
}

long result_at_limit(const Task& task) {
  const Registers& call = task.registers;
  if (task.call().kind == CallKind::kSelect) {
    const std::string none((static_cast<unsigned>(call.argument(0)) + 63) / 64 * 8, '\0');
    for (const int set : {1, 2, 3}) task.memory().write(call.argument(set), none);
  }
  const Limit limit = limit_of(call);
  return limit.unit != Limit::Unit::kNone ? limit.result : -EAGAIN;  // a socket's own
}

bool found_nothing(const Task& task, long result) {
  const CallKind kind = task.call().kind;
  return result == -EAGAIN ||
         (result == 0 && (kind == CallKind::kPoll || kind == CallKind::kSelect ||
                          task.registers.call() == SYS_wait4));
}

bool reads_same(const Task& one, const Task& other) {
  return one.process == other.process && !one.reads_closed_file && !other.reads_closed_file &&
         one.registers.call() == SYS_read && other.registers.call() == SYS_read &&
         static_cast<int>(one.registers.argument(0)) ==
             static_cast<int>(other.registers.argument(0));
}

void release_queue_behind(World& world, const Task& task) {
  for (Task& other : world.tasks) {
    if (other.state == Task::State::kQueued && reads_same(task, other))
      world.tasks.make_ready(other);
  }
}

// Its readers sleep on, but whoever gets the number next must not queue behind them.
void note_closing(World& world, const Task& task) {
  world.timers.note_closing(task);
  for (Task& other : world.tasks) {
    if (other.state != Task::State::kBlocked || other.process != task.process ||
        static_cast<int>(other.registers.argument(0)) !=
            static_cast<int>(task.registers.argument(0)))
      continue;
    release_queue_behind(world, other);
    other.reads_closed_file = true;
  }
}

// A signal that is ignored still wakes a traced thread, whose call then ends with what it has
// moved.
bool could_be_cut_short(const Task& task) {
  const Registers& call = task.registers;
  if (call.call() == SYS_recvfrom) return (call.argument(3) & MSG_WAITALL) != 0;
  if (call.call() == SYS_recvmsg) return (call.argument(2) & MSG_WAITALL) != 0;
  return task.call().kind == CallKind::kWrite && !task.on_events && !task.is_inside_device();
}

// At the call's exit.
void finish_call(World& world, Task& task) {
  if (const auto mask = std::exchange(task.own_mask, std::nullopt))
    task.tracee.set_signal_mask(*mask);
  Registers after = task.tracee.registers();
  const bool at_limit = std::exchange(task.at_limit, false) && was_interrupted(after.result());
  const bool interrupted = !at_limit && was_interrupted(after.result());
  const bool timed = task.wakes != kNever;
  const long result = after.result();
  if (timed) report_time_left(world, task, interrupted);
  if (timed && interrupted) task.restart_limit = task.wakes;

  if (at_limit) {
    after.set_result(result_at_limit(task));
  } else if (interrupted) {
    // A traced thread is interrupted even by signals that it ignores, and by us.
    if (timed || result == -EINTR || result == kRestartFromBlock)
      after.set_result(kRestartUnlessHandled);
  } else if (found_nothing(task, result)) {
    if (timed && limit_of(task.registers).unit == Limit::Unit::kNone)
      world.journal.escape("a socket of " + task.in_words() + " timed out in real time");
    task.looked_in_vain = task.call().kind != CallKind::kFutex && !task.is_inside_device();
  } else if (result >= 0 && !task.is_supervisors()) {
    world.note_work();
    if (task.call().kind == CallKind::kNewTimer)
      world.timers.note_creation(task, static_cast<int>(result));
  }
  if (const Limit limit = limit_of(task.registers); limit.unit != Limit::Unit::kNone)
    after.set_argument(limit.argument, task.registers.argument(limit.argument));
  after.set_call(task.registers.call());
  task.tracee.set_registers(after);
  task.waits_for_outside = false;
  release_queue_behind(world, task);
  task.reads_closed_file = false;
}

// Until the task is at the exit, is dying, or has been asleep for that real time.
bool await_exit(World& world, Task& task, Duration asleep) {
  // It shares our processor, and mostly needs only a moment of it.
  constexpr int kYields = 3;
  int looks = 0;
  for (Duration wait = asleep; !world.tasks.await(task, wait);) {
    if (task.tracee.is_asleep()) {
      task.state = Task::State::kBlocked;
      if (task.waits_for_outside)
        world.journal.escape(task.in_words() + " waited for something outside the run");
      return false;
    }
    wait = ++looks <= kYields ? 0us : std::clamp<Duration>(2 * wait, 15us, 1ms);
  }
  if (!task.stop) return false;
  // Any other is the event of an exec or a fork, which the turn deals with.
  if (task.stop->is_call_boundary()) {
    task.stop.reset();
    finish_call(world, task);
  }
  task.waits_for_outside = false;
  return true;
}

// The kernel would wake both readers of an eventfd, and let them race.
bool queue_behind_reader(World& world, Task& task) {
  const auto is_ahead = [&](const Task& other) {
    return other.state == Task::State::kBlocked && reads_same(task, other);
  };
  if (std::ranges::none_of(world.tasks, is_ahead)) return false;
  Registers again = task.registers;
  again.rewind();
  task.tracee.set_registers(again);
  task.state = Task::State::kQueued;
  return true;
}

bool only_waits(CallKind kind) {
  return kind == CallKind::kPoll || kind == CallKind::kSelect || kind == CallKind::kSleep ||
         kind == CallKind::kAwaitSignal;
}

void prepare_for(World& world, Task& task) {
  switch (task.call().kind) {
    case CallKind::kSocket: world.has_tcp |= send_at_once(task); return;
    case CallKind::kClose: return note_closing(world, task);
    case CallKind::kKill: send_parked_to_kernel(world); [[fallthrough]];
    case CallKind::kExec: world.tasks.interrupt_polls(); return;
    default: return;
  }
}

// Unless its time is over, it will make the call again.
void interrupt_wait(World& world, Task& task, bool at_limit = false) {
  const auto is_it = [&](const Task& other) { return &other == &task; };
  take_woken(world, is_it);
  if (task.state != Task::State::kBlocked) return;
  task.at_limit = at_limit;
  task.tracee.interrupt();
  world.tasks.await(task);
  take_woken(world, is_it);
}

// A reader that is asleep already would take whichever part of the output came first.
std::optional<TerminalOutput> prepare_output(World& world, const Task& task) {
  if (task.call().kind != CallKind::kWrite || task.on_events) return std::nullopt;
  std::optional<TerminalOutput> output = TerminalOutput::of_call(world.tasks, task);
  for (Task& other : world.tasks) {
    if (output && other.state == Task::State::kBlocked && output->is_read_by(other))
      interrupt_wait(world, other);
  }
  return output;
}

}  // namespace

bool was_interrupted(long result) {
  return result == -EINTR || result == kRestartIfAsked || result == kRestartAlways ||
         result == kRestartUnlessHandled || result == kRestartFromBlock;
}

std::optional<Instant> end_of_call(const World& world, const Task& task) {
  const Limit limit = limit_of(task.registers);
  if (!has_limit(task, limit)) return kNever;
  const std::optional<timespec> given = time_given(task, limit);
  const bool sleeps = task.call().kind == CallKind::kSleep;
  if (!given || (!sleeps && given->tv_sec == 0 && given->tv_nsec == 0)) return std::nullopt;
  return world.time.end_of(*given, limit.absolute);
}

bool start_call(World& world, Task& task) {
  task.wakes = take_limit_away(world, task);
  if (could_be_cut_short(task)) task.own_mask = task.tracee.block_ignored_signals();
  task.tracee.resume(PTRACE_SYSCALL);
  return await_exit(world, task, task.call().kind == CallKind::kExec ? Duration(24h) : 0s);
}

bool make_call(World& world, Task& task) {
  const CallKind kind = task.call().kind;
  if (kind == CallKind::kFutex && serve_futex(world, task))
    return task.state == Task::State::kRunning;
  if (queue_behind_reader(world, task)) return false;
  prepare_for(world, task);
  if (task.state != Task::State::kRunning) return false;
  const std::optional<TerminalOutput> output = prepare_output(world, task);
  bool runs_on = start_call(world, task);
  if (output && runs_on) output->await(task);

  const bool on_events = std::exchange(task.on_events, false);
  // The device and the supervisor share their events with no other process.
  const bool at_home = on_events && kind == CallKind::kWrite && task.is_inside_device();
  const auto may_be_woken = [&](const Task& other) {
    if (kind == CallKind::kFutex) return other.call().kind == kind;
    if (at_home && other.process != task.process) return false;
    if (on_events && other.is_supervisors() != task.is_supervisors()) return false;
    return waits_for_descriptor(other);
  };
  if (task.state == Task::State::kBlocked &&
      (kind == CallKind::kRead || kind == CallKind::kWrite)) {
    // A long write sleeps until the reader that it woke makes room. We may or may not see that.
    if (kind == CallKind::kWrite) world.tasks.await_rest(may_be_woken);
    if (task.stop && task.state == Task::State::kBlocked) {
      task.state = Task::State::kRunning;
      runs_on = await_exit(world, task, 0s);
    } else if (!on_events) {
      if (const auto limit = socket_limit(task)) task.wakes = *world.time.end_of(*limit, false);
    }
  }
  if (kind == CallKind::kKill) {
    take_signalled(world);
  } else if (on_events ? kind == CallKind::kWrite : !only_waits(kind)) {
    take_woken(world, may_be_woken);
  }
  return runs_on && task.state == Task::State::kRunning;
}

bool make_outside_call(World& world, Task& task) {
  task.wakes = kNever;
  task.tracee.resume(PTRACE_SYSCALL);
  const bool gives = task.call().kind == CallKind::kWrite;
  if (world.tasks.await(task, gives ? Duration(24h) : kOutsideWait) && task.stop) {
    task.stop.reset();  // It is no work: output must not change the schedule.
    return true;
  }
  task.waits_for_outside = true;
  return await_exit(world, task, 0s);
}

bool remake_unseen_call(World& world, Task& task) {
  Registers again = task.registers;
  again.rewind();
  task.tracee.set_registers(again);
  task.tracee.resume(PTRACE_SYSCALL);
  world.tasks.await(task);
  if (!task.stop || !task.stop->is_call_boundary()) return task.stop.has_value();
  task.stop.reset();
  task.wakes = kNever;
  task.waits_for_outside = !opens_pipe(task);
  task.tracee.resume(PTRACE_SYSCALL);
  return await_exit(world, task, task.waits_for_outside ? kOutsideWait : 0s);
}

void end_wait(World& world, Task& task) { interrupt_wait(world, task, true); }

bool waits_for_descriptor(const Task& task) {
  const CallKind kind = task.call().kind;
  return kind != CallKind::kFutex && kind != CallKind::kSleep && kind != CallKind::kAwaitSignal;
}

// Whether any other has stopped yet is a matter of real time, so those are left for later.
bool take_woken(World& world, const std::function<bool(const Task&)>& concerns) {
  const bool all = world.tasks.await_rest(concerns);
  bool any = false;
  for (Task& task : world.tasks) {
    const bool waited = task.state == Task::State::kBlocked || task.state == Task::State::kHalted;
    if (!task.stop || !waited || (!all && !concerns(task))) continue;
    task.waits_for_outside = false;
    if (task.stop->is_call_boundary()) {
      task.stop.reset();
      finish_call(world, task);
    }
    world.tasks.make_ready(task);
    any |= !task.is_supervisors();
  }
  return any;
}

void take_signalled(World& world) {
  send_parked_to_kernel(world);
  for (Task& task : world.tasks) {
    // A signal that was ignored when the call began may have a handler by now.
    if (task.own_mask && task.tracee.has_signal_to_handle(*task.own_mask))
      interrupt_wait(world, task);
  }
  world.tasks.suspect_all();
  take_woken(world, anybody);
  world.tell_spinners();
  for (Task& task : world.tasks) {
    task.may_be_signalled |= task.at_entry;
    if (task.state == Task::State::kQueued) world.tasks.make_ready(task);
  }
}

}  // namespace fabric::scheduler
