#include "scheduler/tasks.h"

#include <sched.h>

#include <algorithm>
#include <csignal>

#include "base/error.h"
#include "scheduler/real_time.h"

namespace fabric::scheduler {
namespace {

using namespace std::chrono_literals;

bool is_gone(const Task& task) { return task.state == Task::State::kGone; }
bool is_leaving(const Task& task) { return task.state == Task::State::kDying || is_gone(task); }

}  // namespace

std::string Task::in_words() const {
  const std::string whole = process->program + " on node " + std::to_string(process->node);
  if (is_adapter) return "the adapter of " + whole;
  const std::size_t slash = name.find('/');
  return slash == std::string::npos ? whole : "thread " + name.substr(slash + 1) + " of " + whole;
}

void Task::answer(long result) const {
  Registers changed = registers;
  changed.set_call(Registers::kNoCall);
  changed.set_result(result);
  tracee.set_registers(changed);
}

Tasks::Tasks(pid_t supervisor) {
  constexpr long kOptions = PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACESECCOMP |
                            PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                            PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
  checked(::ptrace(PTRACE_SEIZE, supervisor, nullptr, kOptions), "ptrace");
  Task& first = tasks_.emplace_back(supervisor, std::make_shared<Process>(supervisor, ""), "");
  first.tracee.interrupt();
  await(first);
}

Task* Tasks::find(pid_t thread) {
  const auto found = std::ranges::find_if(tasks_, [&](const Task& task) {
    return task.tracee.id() == thread && task.state != Task::State::kGone;
  });
  return found != tasks_.end() ? &*found : nullptr;
}

void Tasks::make_ready(Task& task, Instant from) {
  task.state = Task::State::kReady;
  task.wakes = from;
  task.place_in_line = ++line_;
}

Task* Tasks::adopt_child(Task& parent) {
  const pid_t id = parent.tracee.event_message();
  if (id == 0) return nullptr;
  while (collect(), !newborn_.contains(id)) nap(10ms);
  if (!WIFSTOPPED(newborn_.extract(id).mapped())) return nullptr;

  std::shared_ptr<Process> process = parent.process;
  std::string name = process->name;
  if (::tgkill(process->id, id, 0) == 0) {
    name += '/' + std::to_string(++process->threads);
  } else {
    name += (name.empty() ? "" : ".") + std::to_string(++process->children);
    process = std::make_shared<Process>(id, name);
    process->program = parent.process->program;
    process->node = parent.process->node;
  }
  Task& child = tasks_.emplace_back(id, process, name);
  child.registers = child.tracee.registers();
  make_ready(child);
  return &child;
}

void Tasks::release_vfork_parent(Task& child) {
  Task* const parent = std::exchange(child.vfork_parent, nullptr);
  if (parent != nullptr && parent->state == Task::State::kVforked) make_ready(*parent);
}

void Tasks::nap(Duration limit) {
  sigset_t news;
  ::sigemptyset(&news);
  ::sigaddset(&news, SIGCHLD);
  const timespec time = to_timespec(limit);
  ::sigtimedwait(&news, nullptr, &time);
}

bool Tasks::await(Task& task, Duration limit) {
  const auto has_come = [&] { return task.stop || is_leaving(task); };
  if (has_come()) return true;
  const Instant end = real_time() + limit;
  if (limit == 0s) ::sched_yield();
  for (Duration left = limit;; left = end - real_time()) {
    while (collect_stop()) {
      if (has_exits_) collect();
      if (has_come()) return true;
    }
    if (left <= 0s) return false;
    nap(left);
  }
}

void Tasks::await(Task& task) {
  while (!task.stop && !is_leaving(task)) {
    int status = 0;
    const pid_t thread = checked(::waitpid(-1, &status, __WALL), "waitpid");
    take(thread, status);
    if (has_exits_) collect();
  }
}

void Tasks::take(pid_t thread, int status) {
  Task* task = find(thread);
  if (task == nullptr) {
    newborn_[thread] = status;
    return;
  }
  if (!WIFSTOPPED(status)) {
    task->state = Task::State::kGone;
    task->stop.reset();
    suspect_all_ = true;
    if (thread != task->process->id) return;
    task->process->ended = true;
    ends_[task] = status;
    return;
  }
  const Stop stop(status);
  if (stop.event() == PTRACE_EVENT_EXEC) {
    // Whichever thread made the call goes on with the ID of the first.
    Task* const caller = find(task->tracee.event_message());
    if (caller != nullptr && caller != task) {
      task->state = Task::State::kGone;
      caller->tracee = Tracee(thread);
      task = caller;
    }
  }
  has_exits_ |= stop.event() == PTRACE_EVENT_EXIT;
  task->stop = stop;
}

bool Tasks::collect_stop() {
  int status = 0;
  const pid_t thread = ::waitpid(-1, &status, WNOHANG | __WALL);
  if (thread > 0) take(thread, status);
  return thread > 0;
}

bool Tasks::collect_stops() {
  bool any = false;
  while (collect_stop()) any = true;
  return any;
}

// True if there was any news.
bool Tasks::collect() {
  const bool any = collect_stops();
  while (std::exchange(has_exits_, false)) {
    interrupt_polls();
    for (Task& task : tasks_) {
      if (!task.stop || task.stop->event() != PTRACE_EVENT_EXIT) continue;
      task.stop.reset();
      task.state = Task::State::kDying;
      task.tracee.resume(PTRACE_CONT);
      suspect_all_ = true;
    }
  }
  return any;
}

void Tasks::interrupt_polls() {
  using enum SystemCall::Kind;
  for (Task& task : tasks_) {
    if (task.state != Task::State::kBlocked || task.stop) continue;
    if (task.call().kind != kPoll && task.call().kind != kSelect) continue;
    // One that is awake will stop by itself, and must not be left with an interruption to come.
    for (bool sent = false; !task.stop && !is_leaving(task) && task.tracee.state() != 'Z';) {
      if (!sent && (sent = task.tracee.state() == 'S')) task.tracee.interrupt();
      if (!collect_stops()) nap(100us);
    }
  }
}

bool Tasks::is_at_rest(Task& task) {
  if (task.state == Task::State::kBlocked && task.tracee.is_asleep()) return true;
  switch (task.tracee.state()) {
    case 'S':
    case 't': return task.state != Task::State::kBlocked && task.state != Task::State::kDying;
    case 'Z':
      task.state = Task::State::kDying;  // A first thread stays so until the last has ended.
      return true;
    default: return false;
  }
}

bool Tasks::await_rest(const std::function<bool(const Task&)>& concerns) {
  // A thread that wakes can wake another, so there must be a whole round in which nothing moves.
  bool yielded = false;
  for (bool moved = true; moved;) {
    bool restless = false;
    for (Task& task : tasks_) {
      if (task.stop || task.state == Task::State::kGone) continue;
      if (!suspect_all_ && (task.state != Task::State::kBlocked || !concerns(task))) continue;
      restless |= !is_at_rest(task);
    }
    if (!restless && !suspect_all_) return false;
    moved = collect();
    if (restless && !moved) {
      std::exchange(yielded, true) ? nap(100us) : void(::sched_yield());
      yielded &= !collect();
    }
    moved |= restless;
  }
  return std::exchange(suspect_all_, false);
}

bool Tasks::has_dead() const { return std::ranges::any_of(tasks_, is_gone); }

void Tasks::bury() {
  if (is_over() || !has_dead()) return;
  for (Task& task : tasks_) {
    if (task.vfork_parent != nullptr && is_gone(*task.vfork_parent)) task.vfork_parent = nullptr;
    if (is_gone(task)) release_vfork_parent(task);
    if (const auto end = ends_.extract(&task)) on_end(*task.process, end.mapped());
  }
  tasks_.remove_if(is_gone);
}

}  // namespace fabric::scheduler
