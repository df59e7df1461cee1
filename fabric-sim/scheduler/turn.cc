#include "scheduler/turn.h"

#include <algorithm>

#include "base/processor_time.h"
#include "scheduler/futexes.h"
#include "scheduler/kernel_calls.h"
#include "scheduler/spin.h"
#include "shared/board/mark.h"
#include "shared/rules/spelling.h"
#include "shared/schedule/calls.h"

namespace fabric::scheduler {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// In real time: how long a thread runs without a word before we look at it, if it has been seen to
// spin and if not. Each look doubles the time until the next.
constexpr Duration kFirstLookAtSpinner = microseconds(30);
constexpr Duration kFirstLook = milliseconds(4);
constexpr Duration kLongestBetweenLooks = milliseconds(64);
// Of processor time. A loop that counts as it waits cannot be told from one that computes.
constexpr Duration kLongestComputation = std::chrono::seconds(2);

// A thread that waits for the clock sleeps, but only briefly, since programs calibrate one clock
// against another in such loops.
constexpr Duration kLongestClockDoze = microseconds(50);

// So many calls on files in a row are a hand-over too, and take this long.
constexpr std::uint64_t kQuietCalls = 4096;
constexpr Duration kQuietCallsTime = milliseconds(100);

// Longer than a delayed ACK of TCP's, in real time.
constexpr Duration kKernelsDelay = milliseconds(50);

bool answer(const Task& task, std::optional<long> result) {
  if (result) task.answer(*result);
  return true;
}

Duration cpu_time(const Task& task) {
  return processor_time(task.process->id).value_or(Duration());
}

}  // namespace

void Turns::run(Task& task) {
  task.state = Task::State::kRunning;
  task.dozing = false;
  hand_overs_.begin_turn();
  for (bool more = true; more && task.state == Task::State::kRunning;) {
    if (task.stop) {
      more = deal_with(task, *std::exchange(task.stop, std::nullopt));
    } else if (std::exchange(task.at_entry, false)) {
      hand_overs_.take_woken_adapters();
      more = make_call(world_, task);
    } else {
      hand_overs_.grant_allowance(task);
      more = go_on(task);
      hand_overs_.settle_allowance(task);
    }
  }
  hand_overs_.take_woken_adapters();
}

// True if the task has been silent for that real time, and has been interrupted.
bool Turns::run_for(Task& task, Duration silence) {
  task.tracee.resume(task.stepping ? PTRACE_SINGLESTEP : PTRACE_CONT,
                     std::exchange(task.signal, 0));
  if (task.is_supervisors() || task.is_adapter || task.stepping) world_.tasks.await(task);
  if (world_.tasks.await(task, silence)) return false;
  task.tracee.interrupt();
  world_.tasks.await(task);
  return task.stop.has_value();
}

// Runs the program's own code until the task has a stop.
bool Turns::go_on(Task& task) {
  // To look for a spin takes steps that gdb did not ask for, so the recording says when to.
  if (task.stepping && world_.journal.expects(task, "spin") && debugger_.steps_in_circles() &&
      !examine(task, kFirstLook, cpu_time(task)))
    return false;
  Duration silence = task.process->spins.empty() ? kFirstLook : kFirstLookAtSpinner;
  std::optional<Duration> cpu_at_first;  // since its last call
  std::uint64_t used = 0;
  while (!task.stop) {
    if (!run_for(task, silence)) break;
    task.registers = task.tracee.registers();
    if (task.stop->event() == PTRACE_EVENT_SECCOMP) {
      // We may have been too late, and would now interrupt the call.
      task.stop.reset();
      task.registers.rewind();
      task.tracee.set_registers(task.registers);
    } else if (task.stop->is_interruption()) {
      task.stop.reset();
      if (!cpu_at_first || used != hand_overs_.allowance_used()) cpu_at_first = cpu_time(task);
      used = hand_overs_.allowance_used();
      if (!examine(task, silence, *cpu_at_first)) return false;
    }
    silence = std::min(2 * silence, kLongestBetweenLooks);
  }
  return task.stop.has_value();
}

bool Turns::examine(Task& task, Duration silence, Duration cpu_at_first) {
  const Registers& where = task.registers;
  if (where.call() != Registers::kNoCall && was_interrupted(where.result())) {
    return task.call().number != Registers::kNoCall || remake_unseen_call(world_, task);
  }
  if (silence < kFirstLook && !task.process->spins.contains(where.instruction())) return true;
  if (find_spin(world_.tasks, task)) {
    hand_over(task, "spin");
    task.state = Task::State::kSpinning;
    task.news = Task::News::kNone;
    return false;
  }
  if (task.state != Task::State::kRunning) return false;
  if (task.stop || cpu_time(task) - cpu_at_first < kLongestComputation) return true;
  world_.journal.escape(task.in_words() +
                        " computed for 2 s without a call, and was interrupted where it stood");
  hand_over(task, "compute");
  task.wakes = world_.time.now() + kLongestComputation;
  task.dozing = true;
  return false;
}

bool Turns::deal_with(Task& task, Stop stop) {
  task.registers = task.tracee.registers();
  switch (stop.event()) {
    case PTRACE_EVENT_SECCOMP: return on_entry(task);
    case PTRACE_EVENT_EXEC: return on_exec(task);
    case PTRACE_EVENT_CLONE:
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK: return on_birth(task, stop.event() == PTRACE_EVENT_VFORK);
    case PTRACE_EVENT_STOP:
      if (stop.is_interruption()) return true;
      task.tracee.resume(PTRACE_LISTEN);
      task.state = Task::State::kHalted;
      if ((task.waits_for_outside = stop.signal() != SIGSTOP))
        world_.journal.escape(task.in_words() + " was stopped by its terminal");
      take_signalled(world_);  // Its parent is told.
      return false;
    default: return on_signal(task, stop.signal());
  }
}

bool Turns::on_signal(Task& task, int signal) {
  if (signal == SIGSEGV && task.tracee.signal_code() == SI_KERNEL) {
    const std::string code = task.memory().read(task.registers.instruction(), 3);
    if (task.registers.emulate_cycle_counter(code, world_.time.cycles(task))) {
      task.tracee.set_registers(task.registers);
      return on_clock(task);
    }
  }
  if (debugger_.takes_signal(task, signal)) return true;
  task.signal = signal;
  if (task.restart_limit && task.tracee.catches(signal)) task.restart_limit.reset();
  return true;
}

bool Turns::on_entry(Task& task) {
  using enum SystemCall::Kind;
  const Registers& call = task.registers;
  const bool counts = task.call().kind != kClock && task.call().kind != kRequest;
  if (counts && !task.is_supervisors() && ++task.quiet_calls > kQuietCalls &&
      !task.is_inside_device()) {
    task.registers.rewind();
    task.tracee.set_registers(task.registers);
    hand_over(task, "files");
    task.wakes = std::max(task.wakes, world_.time.now() + kQuietCallsTime);
    return false;
  }
  switch (task.call().kind) {
    case kRequest: return on_request(task);
    case kClock: answer(task, world_.time.read_clock(task)); return on_clock(task);
    case kTimer: return answer(task, world_.timers.answer(task));
    case kRandom:
      if (task.is_supervisors()) return true;
      return answer(task, world_.time.randomise(task, call.argument(0), call.argument(1)));
    case kYield:
      answer(task, 0);
      task.looked_in_vain = true;
      return hand_over(task, "sched_yield");
    case kRead:
    case kWrite:
    case kClose: return on_descriptor(task);
    case kExec: return make_call(world_, task);  // How often it fails depends on the PATH.
    case kKill:
      if (task.is_supervisors() && call.call() == SYS_kill) {
        const int signal = static_cast<int>(call.argument(1));
        Task* const target = world_.tasks.find(static_cast<pid_t>(call.argument(0)));
        if (target != nullptr && signal == SIGCONT) target->process->paused = false;
        if (target != nullptr && signal == SIGSTOP) {
          target->process->paused = true;
          return answer(task, 0);
        }
      }
      [[fallthrough]];
    default: return hand_over_and_call(task);
  }
}

// How much a program prints, and whether it is traced in detail, must not change the schedule.
bool Turns::on_descriptor(Task& task) {
  using enum Descriptors::Kind;
  const Registers& call = task.registers;
  const Descriptors::Kind kind = world_.descriptors.kind_of(task);
  task.on_events = kind == kEvents;
  if (kind == kSocket || kind == kChannel || kind == kEvents) return hand_over_and_call(task);
  if (task.call().kind == SystemCall::Kind::kClose) return true;
  if (kind == kOutside) return make_outside_call(world_, task);
  if (kind == kRandom && call.call() == SYS_read)
    return answer(task, world_.time.randomise(task, call.argument(1), call.argument(2)));
  world_.wrote_file |= task.call().kind == SystemCall::Kind::kWrite;
  return true;
}

bool Turns::hand_over_and_call(Task& task) {
  task.at_entry = true;
  return task.is_supervisors() || task.is_inside_device() || hand_over(task, task.call().name);
}

bool Turns::on_clock(Task& task) {
  if (task.is_supervisors() || ++task.clock_readings < schedule::kReadingsInARow ||
      task.is_inside_device())
    return true;
  const std::uint64_t readings = task.clock_readings;
  hand_over(task, "clock");
  task.clock_readings = readings;
  const Duration doze = std::min<Duration>(microseconds(readings / 8), kLongestClockDoze);
  task.wakes = std::max(task.wakes, world_.time.now() + doze);
  return false;
}

bool Turns::on_request(Task& task) {
  using enum schedule::Request;
  const Registers& call = task.registers;
  const auto request = static_cast<schedule::Request>(call.argument(0));
  if (task.is_supervisors()) return answer(task, serve_supervisor(task));
  if (request == kPresent) return answer(task, 1);
  if (request == kAdapter) {
    task.is_adapter = true;
    task.process->device_lock = call.argument(1);
  }
  if (request > kNothing || task.is_inside_device()) return true;
  if (request == kWork || request == kPacket) world_.note_work();
  task.looked_in_vain |= request == kNothing;
  constexpr std::uint64_t kLongestName = sizeof schedule::Allowance::Call::name;
  const std::string name =
      task.memory().read(call.argument(1), std::min(call.argument(2), kLongestName));
  if (request > kWork) return hand_over(task, rules::printable(name));
  return hand_overs_.at_call(task, rules::printable(name), call.argument(3));
}

long Turns::serve_supervisor(Task& task) {
  using enum schedule::Request;
  const Registers& call = task.registers;
  switch (static_cast<schedule::Request>(call.argument(0))) {
    case kRegisters: {
      const Task* const other = world_.tasks.find(static_cast<pid_t>(call.argument(1)));
      return other != nullptr && task.memory().store(call.argument(2), other->registers) ? 1 : 0;
    }
    case kIdle:
      // It may have woken somebody by a call that we do not hear of.
      return world_.is_idle() && !take_woken(world_, anybody) ? 1 : 0;
    case kStuck:
      if (world_.has_tcp) ::usleep(kKernelsDelay / microseconds(1));
      if (take_woken(world_, anybody)) world_.journal.escape(kWokenFromOutside);
      return world_.is_idle() ? 1 : 0;
    case kEnd:
      debugger_.stop_at_end();
      world_.journal.close();
      send_parked_to_kernel(world_);  // Their stacks and states may be wanted.
      [[fallthrough]];
    case kPresent: return 1;
    default: return 0;
  }
}

bool Turns::on_exec(Task& task) {
  Process& process = *task.process;
  process.memory = Memory(process.id);
  process.program = rules::printable(rules::trimmed(contents_of(task.tracee.proc("comm"))));
  process.node = board::marked_node(process.id, world_.run.directory());
  process.device_lock = 0;
  process.spins.clear();
  world_.time.take_over(task);
  world_.timers.note_exec(process);
  world_.tasks.release_vfork_parent(task);
  debugger_.note_exec(task);
  take_signalled(world_);  // It has closed descriptors.
  return hand_over(task, "start " + process.program);
}

bool Turns::on_birth(Task& task, bool vfork) {
  Task* const child = world_.tasks.adopt_child(task);
  if (child != nullptr && child->process != task.process)
    send_parked_to_kernel(world_, task.process.get());
  if (task.state != Task::State::kRunning) return false;
  if (!vfork || child == nullptr) return task.is_inside_device() || hand_over(task, "clone");
  child->vfork_parent = &task;
  task.state = Task::State::kVforked;
  return false;
}

}  // namespace fabric::scheduler
