// The system calls that the scheduler hears of: those that can block, wake another thread, or tell
// the time. All others run unseen.
#pragma once

#include <linux/filter.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "scheduler/registers.h"

namespace fabric::scheduler {

// Where a call takes its time limit.
struct Limit {
  enum class Unit : std::uint8_t { kNone, kMilliseconds, kTimeval, kTimespec };

  Unit unit = Unit::kNone;
  int argument = 0;
  long result = 0;  // of the call, when that time is over
  bool absolute = false;
};

struct SystemCall {
  enum class Kind : std::uint8_t {
    kPlain,  // nothing more is special about it
    kRead,   // its first argument is a descriptor, from which it takes something
    kWrite,  // likewise, and it gives something
    kClose,
    kSocket,       // it begins to connect or to listen
    kPoll,         // it watches several descriptors, and returns 0 if none is ready
    kSelect,       // the same, with sets that it clears
    kAwaitSignal,  // or a child
    kSleep,
    kFutex,
    kKill,  // it can end or wake any thread
    kExec,
    kYield,
    kClock,  // The scheduler answers the rest itself.
    kTimer,
    kNewTimer,
    kRandom,
    kRequest,  // see shared/schedule/calls.h
  };

  long number;
  const char* name;
  Kind kind = Kind::kPlain;
  Limit limit{};
};

// Any call that is not in the table is a plain one.
const SystemCall& system_call(long number);

// That of the table, but for calls whose arguments say whether they have one.
Limit limit_of(const Registers& call);

// The seccomp program that stops a thread at these calls.
std::vector<sock_filter> seccomp_filter();

}  // namespace fabric::scheduler
