// What all of the interposer shares within one process: its run, its locks, and surviving fork.
//
// Nothing here has a constructor or destructor that runs at load or exit: most processes never
// call a hook, and those that do may have threads in one while they exit.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string_view>

#include "base/hints.h"
#include "base/thread.h"
#include "shared/board/run.h"

namespace fabric::interposer {

FABRIC_RARE board::Run* join_run();
inline constinit std::atomic<board::Run*> joined_run{nullptr};

// Null outside a run, where every hook only forwards.
inline board::Run* current_run() {
  board::Run* joined = joined_run.load(std::memory_order_acquire);
  return joined != nullptr ? joined : join_run();
}

// For code that is only ever reached inside a run.
inline board::Run& run() { return *joined_run.load(std::memory_order_acquire); }

// Whether the devices are the kernel's, and so shared with other nodes.
inline bool on_kernel() { return run().settings().backend != rules::Backend::kSim; }
inline bool on_hca() { return run().settings().backend == rules::Backend::kHca; }
inline bool on_soft_roce() { return on_kernel() && !on_hca(); }
// Whether sim is to act as an adapter's driver would, where the rxe driver above it does not.
inline bool imitates_hardware() {
  return !on_kernel() && run().settings().profile != board::Profile::kRxe;
}

// Puts the program's name and rank into a detailed trace, and has the supervisor follow it to its
// end.
void introduce_program();

// Something that the summary of the run should say.
void note(std::string_view text);

// Marks the calling thread for as long as it lives. Each Tag is a mark of its own.
template <typename Tag>
class Scope {
 public:
  explicit Scope(bool marks = true) : marks_(marks ? 1 : 0) { depth_ += marks_; }
  Scope(const Scope&) = delete;
  ~Scope() { depth_ -= marks_; }
  static bool active() { return depth_ != 0; }

 private:
  static inline constinit thread_local unsigned depth_ = 0;
  unsigned marks_;
};

// The order is kDat, then a provider's or librdmacm's own locks, then kObjects, then the device's.
// So a holder of kObjects may call libibverbs, but neither librdmacm nor DAT.
enum class Domain : std::uint8_t { kDat, kObjects };

// A thread may take one again: a provider that we call may call the program's proxy agent.
class Lock {
 public:
  explicit Lock(Domain domain = Domain::kObjects);
  Lock(const Lock&) = delete;
  ~Lock();

  // Lets go until the count is zero. Whoever lowers it calls announce().
  void wait_for_zero(const int& count);
  void announce();

  static bool held_by_this_thread();

 private:
  Domain domain_;
  Uncancellable uncancellable_;
  std::unique_lock<std::mutex> held_;
};

// Goes up in the child of a fork. The child may use what it inherits, but none of it is the
// child's to fault, report or wait for.
inline constinit std::atomic<std::uint32_t> fork_epoch{1};

// The process's one State, made afresh after a fork. Hold the lock that guards it.
template <typename State>
State& per_process() {
  static constinit State* state = nullptr;
  static constinit std::uint32_t epoch = 0;
  if (epoch != fork_epoch.load(std::memory_order_relaxed)) {
    state = new State();
    epoch = fork_epoch.load(std::memory_order_relaxed);
  }
  return *state;
}

// The calls are ours, not the program's: no rule meets them and the trace leaves them out.
using Unobserved = Scope<struct UnobservedTag>;
// The calls are librdmacm's, on the program's behalf.
using InsideCm = Scope<struct InsideCmTag>;

// How the trace names an object.
inline std::uint64_t handle_of(const void* object) {
  return reinterpret_cast<std::uintptr_t>(object);
}

}  // namespace fabric::interposer
