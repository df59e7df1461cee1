// One thread, and one address space, as ptrace and /proc reach them. A thread can be killed at any
// moment, so nothing here fails: it reads zeros, and the death is reported by waitpid.
#pragma once

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <optional>
#include <string>

#include "base/fd.h"
#include "scheduler/registers.h"

namespace fabric::scheduler {

// Why a thread has stopped, as waitpid gives it.
class Stop {
 public:
  explicit Stop(int status) : status_(status) {}
  int event() const { return status_ >> 16; }  // PTRACE_EVENT_*, or zero
  int signal() const { return WSTOPSIG(status_); }
  bool is_call_boundary() const { return signal() == (SIGTRAP | 0x80); }
  bool is_signal() const { return event() == 0 && !is_call_boundary(); }
  // By PTRACE_INTERRUPT, or by SIGCONT.
  bool is_interruption() const { return event() == PTRACE_EVENT_STOP && signal() == SIGTRAP; }

 private:
  int status_;
};

using SignalSet = std::uint64_t;  // as the kernel has it

class Tracee {
 public:
  explicit Tracee(pid_t id);
  pid_t id() const { return id_; }
  std::string proc(std::string_view file) const;

  // Each of these needs it to be stopped.
  Registers registers() const;
  void set_registers(const Registers& registers) const;
  user_fpregs_struct floating_point() const;
  pid_t event_message() const;
  int signal_code() const;
  void resume(__ptrace_request how, int signal = 0) const;
  // Of those that are harmless by default. Any other could be left pending until it is fatal again.
  // Gives the mask that it had.
  SignalSet block_ignored_signals() const;
  void set_signal_mask(SignalSet blocked) const;

  void interrupt() const { resume(PTRACE_INTERRUPT); }
  bool catches(int signal) const;
  // One that it does not block is waiting.
  bool has_signal() const;
  // One that has a handler is waiting for this very thread.
  bool has_signal_to_handle(SignalSet blocked) const;
  // The letter that ps shows; 'X' if it is gone.
  char state() const;
  // In an interruptible sleep. State 'S' alone does not prove that: a thread takes it before it
  // checks whether it must sleep, and may lose its processor between the two.
  bool is_asleep() const;

 private:
  pid_t id_;
  Fd stat_;
  Fd call_;
};

class Memory {
 public:
  explicit Memory(pid_t process);

  // As much as is mapped.
  std::string read(Address from, std::size_t size) const;
  // Also where the process itself may not write.
  bool write(Address to, std::string_view bytes) const;

  template <typename Object>
  std::optional<Object> load(Address from) const {
    Object object{};
    const bool whole = ::pread(file_.get(), &object, sizeof object, from) == sizeof object;
    return whole ? std::optional(object) : std::nullopt;
  }
  // Nothing is stored at null.
  template <typename Object>
  bool store(Address to, const Object& object) const {
    return to == 0 || write(to, bytes_of(object));
  }

 private:
  Fd file_;
};

// Empty if it cannot be read.
std::string contents_of(const std::string& path);

}  // namespace fabric::scheduler
