// All the threads of the run: their births and deaths, and what the kernel says of them.
#pragma once

#include <functional>
#include <list>
#include <map>

#include "scheduler/task.h"

namespace fabric::scheduler {

class Tasks {
 public:
  // Takes the supervisor, which must have one thread. Throws std::system_error.
  explicit Tasks(pid_t supervisor);

  // Told a process and its wait status. Deaths that one turn causes are told in order of birth.
  std::function<void(const Process&, int status)> on_end;

  // In order of birth.
  auto begin() { return tasks_.begin(); }
  auto end() { return tasks_.end(); }
  Task* find(pid_t thread);
  Task& supervisor() { return tasks_.front(); }
  bool is_over() const { return tasks_.front().process->ended; }

  // Puts a stopped task at the back of the line.
  void make_ready(Task& task, Instant from = {});
  // At the parent's stop for a fork or a clone. Null if the child died at once.
  Task* adopt_child(Task& parent);
  // At its exec or its end.
  void release_vfork_parent(Task& child);

  // Waits until the task has a stop or is dying. False if that real time passes first; with
  // none, it only lets the task have the processor once.
  bool await(Task& task, Duration limit);
  void await(Task& task);
  // Waits that real time, or until any thread stops.
  void nap(Duration limit);

  // Waits until every thread that has been woken or killed has come to rest, so that what the
  // kernel has to say no longer depends on how fast it is. Only those that `concerns` are examined,
  // unless there was a death. True in that case.
  bool await_rest(const std::function<bool(const Task&)>& concerns);
  // As if there had been a death.
  void suspect_all() { suspect_all_ = true; }

  // A process that ends closes its descriptors one by one, and a poll that woke at the first might
  // or might not report the second. So polls are interrupted before, and made again after.
  void interrupt_polls();

  // Announces the ends of processes, and forgets the threads that are gone.
  void bury();
  bool has_dead() const;

 private:
  bool collect();
  bool collect_stop();
  bool collect_stops();
  void take(pid_t thread, int status);
  bool is_at_rest(Task& task);

  std::list<Task> tasks_;
  std::map<pid_t, int> newborn_;  // stops that came before the parent's
  std::map<const Task*, int> ends_;
  std::uint64_t line_ = 0;
  bool has_exits_ = false;  // some are stopped on their way out
  bool suspect_all_ = false;
};

}  // namespace fabric::scheduler
