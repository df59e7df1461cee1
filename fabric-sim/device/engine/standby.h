// An adapter outlives a stopped process. SIGSTOP and debuggers stop every thread, the device's too,
// so each process that uses the device has a standby: a second process, which shares its memory and
// its descriptors and is not stopped with it.
//
// The standby only watches while the device's thread goes round, and sleeps while that has nothing
// to do. When the thread stands still and the owner is stopped, it does the rounds in its place.
//
// libc knows nothing of such a process, so it borrows the thread-local storage and the stack of a
// thread, the keeper, which does nothing else but start it and wait for it. It dies with the
// keeper.
#pragma once

#include <poll.h>

#include <array>
#include <atomic>
#include <functional>

#include "base/fd.h"
#include "base/owned_lock.h"

namespace fabric::engine {

class Standby {
 public:
  // `round` does the device's work once; it is due when a source is readable.
  // A Standby is never destroyed. Throws std::system_error.
  Standby(std::array<pollfd, 2> sources, std::function<void()> round);

  // Where no such process can be made, as under valgrind, there is none.
  void start() noexcept;
  // Ends the process, until as many resume()s. Call neither with the engine's lock.
  void suspend();
  void resume();

  // Around each round of the device's thread.
  void on_round_start();
  void on_round_end() { ++progress_; }

  // In the child of a fork.
  void abandon() {
    bell_.reset();
    keepers_stat_.reset();
  }

  // A dead process has closed its sockets and dropped its locks by the time that its parent hears
  // of it, but a standby holds them a moment longer. This waits that out. It is safe in a signal
  // handler, and keeps errno. With zero, it only notes the run's directory.
  static void await_end(pid_t owner);

  // Yama lets a process name one tracer. The program's own choice stands.
  static inline constinit std::atomic<bool> program_chose_tracer = false;

 private:
  enum State : std::uint32_t { kAbsent, kWanted, kBorn, kWatching, kWorking, kEnding };

  void enter(State state);
  void await(std::initializer_list<State> states);
  [[noreturn]] void keep();
  void watch();
  void sleep_until_needed(std::uint32_t seen);

  const std::array<pollfd, 2> sources_;
  const std::function<void()> round_;
  Fd bell_;
  Fd keepers_stat_;  // Kept open: opening it at odd times would take numbers from the program.
  const pid_t owner_ = ::getpid();
  pid_t process_ = 0;
  std::atomic<std::uint32_t> state_ = kAbsent;
  std::atomic<std::uint32_t> progress_ = 0;  // Odd during a round of the thread's.
  std::atomic<bool> asleep_ = false;

  OwnedLock switching_;
  int suspensions_ = 1;
};

}  // namespace fabric::engine
