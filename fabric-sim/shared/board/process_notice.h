// How the supervisor hears of processes that are not its own children: they write notices to a
// named pipe in the run's directory.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string_view>

namespace fabric::board {

inline constexpr std::string_view kNoticePipe = "/processes";

// Holds the ID of a process that `fabric-sim on` brought in, and whose parent is outside the run.
inline constexpr const char* kVisitorVariable = "FABRIC_VISITOR";

// Small enough that a pipe takes all of it or none.
struct ProcessNotice {
  pid_t writer = 0;
  int node = 0;                 // the writer's
  std::array<char, 48> name{};  // of the writer's program
  pid_t pid = 0;                // the writer's own, a child's, or 0 for a child of unknown ID
  int signal = 0;               // that it crashed with; 0 to say that it has started a program
  pid_t parent = 0;             // with a start
  bool may_be_thread = false;   // a debugger hears of the end of each thread
  // If not zero, the notice only brings the stack of a thread that is about to crash: so many bytes
  // of text follow it.
  unsigned stack_size = 0;
  pid_t thread = 0;
  // For the timeline: the writer has opened the device, or a child has ended without a crash.
  enum class News : char { kNone, kOpens, kEnded } news = News::kNone;
  int wait_status = 0;
};

struct CrashSignal {
  int number;
  std::string_view name;
};

// The signals that a program's own fault brings. Others are how processes tell each other to end.
inline constexpr auto kCrashSignals = std::to_array<CrashSignal>({{SIGSEGV, "SIGSEGV"},
                                                                  {SIGABRT, "SIGABRT"},
                                                                  {SIGBUS, "SIGBUS"},
                                                                  {SIGILL, "SIGILL"},
                                                                  {SIGFPE, "SIGFPE"},
                                                                  {SIGTRAP, "SIGTRAP"},
                                                                  {SIGSYS, "SIGSYS"}});

inline bool is_crash(int signal) {
  return std::ranges::count(kCrashSignals, signal, &CrashSignal::number) != 0;
}

}  // namespace fabric::board
