#include "scheduler/scheduler.h"

#include <algorithm>

#include "scheduler/futexes.h"
#include "scheduler/kernel_calls.h"
#include "scheduler/real_time.h"
#include "scheduler/spin.h"

namespace fabric::scheduler {
namespace {

// --timeout goes by the run's clock. A run that is busy for ever is slower than that clock, so real
// time counts too, but never less than this: it must not cut short a run that would repeat.
constexpr Duration kLeastRealTimeout = std::chrono::seconds(60);

// To look at every thread that is blocked is dear, so one that is woken unheard may be this late.
constexpr Duration kLongestUnheard = std::chrono::milliseconds(20);

// In real time, for a signal from outside.
constexpr Duration kLongestUnheeded = std::chrono::milliseconds(200);

std::uint64_t start_for_debugger(const Orders& orders) {
  if (orders.debugged_node == 0) return 0;
  std::ifstream journal(orders.followed);
  if (const std::uint64_t start = start_of_rdma_program(journal, orders.debugged_node))
    return start;
  throw std::runtime_error("in the recording, no program uses RDMA on node " +
                           std::to_string(orders.debugged_node));
}

}  // namespace

Scheduler::Scheduler(const board::Run& run, pid_t supervisor, const Orders& orders)
    : debugged_from_(start_for_debugger(orders)),
      world_(run, supervisor, orders.followed),
      debugger_(world_, debugged_from_),
      turns_(world_, Preempter(run.settings().seed, orders.preemptions), debugger_),
      timeout_(orders.timeout) {
  if (timeout_ != Duration() && orders.debugged_node == 0)
    real_end_ = real_time() + std::max(timeout_, kLeastRealTimeout);
  world_.tasks.on_end = [this](const Process& process, int status) {
    world_.timers.note_end(process);
    world_.journal.add(world_.time.now(), process, process.name,
                       WIFEXITED(status) ? "exit " + std::to_string(WEXITSTATUS(status))
                                         : "signal " + std::to_string(WTERMSIG(status)));
    debugger_.note_end(process, status);
  };
}

void Scheduler::run() {
  while (world_.tasks.bury(), !world_.tasks.is_over()) {
    mind_real_time();
    // It may also have been woken from outside, as by Ctrl-C.
    const std::uint64_t traced = world_.run.board().trace_budget().used;
    world_.wrote_file |= std::exchange(traced_, traced) != traced;
    if (std::exchange(world_.wrote_file, false) || world_.tasks.supervisor().stop)
      take_woken(world_, [&](const Task& task) { return &task == &world_.tasks.supervisor(); });
    fire_timers();
    wake_spinners(Task::News::kNear);
    Task* const task = next_in_line();
    if (task == nullptr) {
      pass_time();
      continue;
    }
    debugger_.heed_interrupt();
    turns_.run(*task);
    if (task->state == Task::State::kDying || task->state == Task::State::kGone)
      take_signalled(world_);
    ran_since_look_ = true;
    if (task != &world_.tasks.supervisor()) told_of_idleness_ = false;
    if (task->is_supervisors()) continue;
    world_.tell_spinners(task->process.get());
    if (task->state == Task::State::kSpinning) task->news = Task::News::kNone;
  }
}

Task* Scheduler::next_in_line() {
  Task* next = nullptr;
  for (Task& task : world_.tasks) {
    if (task.wakes > world_.time.now() || !world_.may_run(task)) continue;
    if (task.is_supervisors()) return &task;
    if (next == nullptr || task.place_in_line < next->place_in_line) next = &task;
  }
  return next;
}

void Scheduler::fire_timers() {
  while (world_.timers.earliest() <= world_.time.now()) {
    const bool signals = world_.timers.earliest_sends_signal();
    if (signals) send_parked_to_kernel(world_);
    world_.timers.fire_earliest();
    if (signals) {
      take_signalled(world_);
    } else {
      take_woken(world_, [](const Task& task) {
        return !task.is_supervisors() && waits_for_descriptor(task);
      });
    }
  }
  for (Task& task : world_.tasks) {
    if (!task.waits() || task.wakes > world_.time.now()) continue;
    task.state == Task::State::kParked ? time_out_parked(world_, task) : end_wait(world_, task);
  }
}

// Those of the process that has just run are looked at often, and the others when nothing is left.
bool Scheduler::wake_spinners(Task::News least) {
  bool any = false;
  for (Task& task : world_.tasks) {
    if (task.state != Task::State::kSpinning || task.news < least || task.process->paused) continue;
    task.news = Task::News::kNone;
    if (still_spins(world_.tasks, task)) continue;
    if (task.state == Task::State::kSpinning) world_.tasks.make_ready(task);
    any = true;
  }
  return any;
}

// Nobody is ready.
void Scheduler::pass_time() {
  // A call that we do not hear of can wake a thread too: to unlock a file, say.
  if (world_.next_event() - looked_at_ > kLongestUnheard || world_.waits_for_outside()) {
    looked_at_ = world_.time.now();
    const bool explained = std::exchange(ran_since_look_, false);
    if (take_woken(world_, anybody) && !explained) world_.journal.escape(kWokenFromOutside);
  }
  if (world_.tasks.has_dead() || next_in_line() != nullptr || wake_spinners(Task::News::kDistant))
    return;

  // What wakes them now can only come from outside.
  if ((world_.next_event() == kNever || world_.waits_for_outside()) &&
      send_parked_to_kernel(world_))
    return;
  Task& supervisor = world_.tasks.supervisor();
  if (world_.is_idle() && supervisor.state == Task::State::kBlocked &&
      supervisor.registers.call() == SYS_ppoll && !std::exchange(told_of_idleness_, true))
    return end_wait(world_, supervisor);

  Instant next = world_.next_event();
  for (const Task& task : world_.tasks) {
    if (task.is_supervisors() && task.state == Task::State::kBlocked)
      next = std::min(next, task.wakes);
  }
  if (next == kNever || world_.waits_for_outside()) {
    // The world outside keeps real time.
    const Instant start = real_time();
    world_.tasks.nap(std::min<Duration>(next - world_.time.now(), std::chrono::milliseconds(100)));
    if (!world_.waits_for_outside()) return;
    next = std::min<Instant>(next, world_.time.now() + std::chrono::ceil<std::chrono::microseconds>(
                                                           real_time() - start));
  }
  world_.time.advance_to(next);
}

void Scheduler::mind_real_time() {
  const Instant now = real_time();
  if (now > heeded_signals_ + kLongestUnheeded) {
    heeded_signals_ = now;
    heed_outside_signals(world_);
  }
  if (now < real_end_ || world_.journal.is_closed()) return;
  real_end_ = kNever;
  world_.journal.escape("it reached its --timeout in real time, before its own clock did");
  world_.time.advance_to(schedule::kOrigin + timeout_);
}

}  // namespace fabric::scheduler
