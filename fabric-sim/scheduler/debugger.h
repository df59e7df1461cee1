// Serves gdb, for `replay --debug`. A process can have one tracer only, so gdb sees it through us,
// by its remote protocol. While gdb has the word, the whole run stands still, and so does its
// clock.
#pragma once

#include "scheduler/world.h"

namespace fabric::scheduler {

class Debugger {
 public:
  // gdb gets the process that makes that hand-over of the run. With zero, nothing happens.
  Debugger(World& world, std::uint64_t start);

  bool is_wanted() const { return start_ != 0; }
  bool has(const Task& task) const { return task.process == process_; }
  // Whether gdb has single-stepped for so long, since a hand-over, that it may be in a spin.
  bool steps_in_circles() { return ++steps_ % 256 == 0; }

  // Each of these may give gdb the word.
  void note_hand_over(Task& task);
  // True if the signal was gdb's own doing, and is not for the program.
  bool takes_signal(Task& task, int signal);
  void heed_interrupt();
  void stop_at_end();

  void note_exec(const Task& task);
  void note_end(const Process& process, int status);

 private:
  void stop(Task& task, int signal, std::string_view reason = {});
  void converse();
  // Nothing if the run is to go on.
  std::optional<std::string> reply_to(std::string_view packet);
  std::string reply_to_query(std::string_view packet);
  std::string read_memory(std::string_view range) const;
  std::string set_breakpoint(std::string_view place, bool wanted);
  Task* thread_named(std::string_view id);
  void send(std::string_view payload);
  void leave();

  World& world_;
  std::uint64_t start_;
  Fd listener_;
  Fd socket_;
  std::string input_;
  std::shared_ptr<Process> process_;
  std::string last_stop_;
  pid_t stopped_ = 0;
  pid_t viewed_ = 0;
  pid_t moved_ = 0;
  unsigned steps_ = 0;
  std::map<Address, std::string> originals_;  // of every breakpoint ever: a child may have a copy
  std::set<Address> breakpoints_;
};

}  // namespace fabric::scheduler
