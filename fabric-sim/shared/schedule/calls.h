// All that a process of an --exact run can say to the scheduler. Each is a system call by a number
// that Linux does not have, so it fails harmlessly in a process that no scheduler runs.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <string_view>

#include "shared/schedule/state.h"

namespace fabric::schedule {

inline constexpr long kSystemCall = 0xfab5;

enum class Request : long {
  // Hand-overs: other threads may run before they return.
  kCall,     // The thread is about to make a call of this name.
  kWork,     // The same, and the call gives others something to do.
  kPacket,   // The device has delivered one. This and the next always end the turn.
  kNothing,  // It has looked for something, in vain.

  kAdapter,  // This is the device's thread, and there is the word that names its lock's holder.
  kPresent,  // Is this process scheduled?

  // The supervisor's.
  kRegisters,  // Copy out that thread's user_regs_struct.
  kIdle,   // Can no thread of the nodes run, now or at any timer? If so, its ppoll is cut short.
  kStuck,  // The same, once the kernel has had time to deliver what it still holds.
  kEnd,    // What follows is cleaning up, and no part of the schedule.
};

// True for yes, or for done. It keeps errno.
template <typename... Arguments>
bool ask(Request request, Arguments... arguments) {
  const int error = errno;
  const long answer = ::syscall(kSystemCall, request, arguments...);
  errno = error;
  return answer == 1;
}

inline bool is_scheduled() { return ask(Request::kPresent); }

// Calls of one name are told apart by `place`, when choosing where to preempt.
inline void hand_over(Request kind, std::string_view name, const void* place = nullptr) {
  ask(kind, name.data(), name.size(), place);
}

// The same for kCall or kWork, without a stop if the allowance has room.
inline void hand_over(State& state, Request kind, std::string_view name,
                      const void* place = nullptr) {
  Allowance& allowance = state.allowance;
  const std::uint32_t next = allowance.taken;
  if (next >= std::min(allowance.allowed, kLongestTurn)) return hand_over(kind, name, place);
  if (allowance.device_lock != nullptr && *allowance.device_lock == __builtin_thread_pointer())
    return;
  Allowance::Call& call = allowance.calls[next];
  call.place = place;
  call.gives_work = kind == Request::kWork;
  call.length = static_cast<std::uint8_t>(name.copy(call.name.data(), call.name.size()));
  allowance.taken = next + 1;
  allowance.clock_readings = 0;
  state.now = state.now.load() + kTick;
}

}  // namespace fabric::schedule
