// The timers that programs set in the kernel: timerfd, alarm, setitimer and timer_create. The
// kernel's are left unarmed, and these fire on the run's clock.
#pragma once

#include <csignal>
#include <map>

#include "scheduler/virtual_time.h"

namespace fabric::scheduler {

class Timers {
 public:
  explicit Timers(const VirtualTime& time) : time_(time) {}

  // Throws std::system_error if this kernel, or a container, forbids what firing them takes.
  static void check_kernel();

  // Carries out the task's call. Nothing if the kernel must.
  std::optional<long> answer(const Task& task);
  // After its timer_create or timerfd_create has succeeded.
  void note_creation(const Task& task, int result);
  // Before its close.
  void note_closing(const Task& task);
  void note_exec(const Process& process);
  void note_end(const Process& process);

  Instant earliest() const;
  bool earliest_sends_signal() const;
  // There must be one.
  void fire_earliest();

 private:
  enum class Kind : std::uint8_t { kDescriptor, kAlarm, kPosix };
  using Key = std::tuple<std::string, Kind, int>;  // with the process's name, for a fixed order
  struct Timer {
    std::shared_ptr<Process> process;
    Instant due = kNever;
    Duration interval{};
    sigevent notice{};
    Fd file;
  };

  static auto earliest_of(auto& timers);
  Timer& timer_of(const Task& task, Kind kind, int id);
  itimerspec setting_of(const Timer& timer) const;
  bool set(Timer& timer, const itimerspec& setting, bool absolute);
  long set_and_get(const Task& task, Timer& timer);
  long set_alarm(const Task& task);

  const VirtualTime& time_;
  std::map<Key, Timer> timers_;
};

}  // namespace fabric::scheduler
