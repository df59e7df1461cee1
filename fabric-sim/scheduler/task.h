// A thread of the run, and its process.
#pragma once

#include <memory>
#include <set>
#include <unordered_map>

#include "base/clock.h"
#include "scheduler/system_calls.h"
#include "scheduler/tracee.h"

namespace fabric::scheduler {

inline constexpr Instant kNever = Instant::max();

struct Process {
  Process(pid_t pid, std::string path) : id(pid), name(std::move(path)), memory(pid) {}

  pid_t id;
  // "2.1" is the first child of the second that the supervisor started. That one's is empty.
  std::string name;
  Memory memory;
  std::string program;
  int node = 0;
  unsigned children = 0;
  unsigned threads = 1;
  Address device_lock = 0;  // holds the thread pointer of whoever is inside the device
  bool paused = false;      // by a rule
  bool ended = false;
  bool moves_waiters = false;  // from one futex to another, perhaps
  std::set<Address> spins;     // the instructions of loops in which its threads have waited
};

struct Task {
  enum class State : std::uint8_t {
    kReady,     // stopped by us, and may go on from `wakes`
    kRunning,   // only ever one
    kBlocked,   // asleep in a system call, which we end at `wakes`
    kParked,    // stopped at a wait on a futex, which we end likewise
    kQueued,    // about to read what another thread is blocked on
    kSpinning,  // stopped in a loop that waits for memory to change
    kVforked,   // waits for its child to exec
    kHalted,    // by SIGSTOP or its like
    kDying,
    kGone,
  };

  Task(pid_t id, std::shared_ptr<Process> owner, std::string path)
      : tracee(id), process(std::move(owner)), name(std::move(path)) {}

  bool is_supervisors() const { return process->name.empty(); }
  const Memory& memory() const { return process->memory; }
  const SystemCall& call() const { return system_call(registers.call()); }
  // In the middle of a step of the device, which no other thread may see half done.
  bool is_inside_device() const {
    return process->device_lock != 0 &&
           memory().load<Address>(process->device_lock) == registers.thread_pointer();
  }
  bool waits() const { return state == State::kBlocked || state == State::kParked; }
  // At the entry of a call, which the kernel then skips.
  void answer(long result) const;
  // "thread 2 of rping on node 1"
  std::string in_words() const;

  Tracee tracee;
  std::shared_ptr<Process> process;
  std::string name;  // its process's, with "/2" for the second thread
  bool is_adapter = false;

  State state = State::kReady;
  Instant wakes{};
  std::uint64_t place_in_line = 0;
  std::optional<Stop> stop;  // that waitpid has given, and that is not yet dealt with
  Registers registers{};     // when it last stopped; in a call, as the program made it
  bool at_entry = false;     // of a call that is still to be made
  bool on_events = false;    // that call is on a descriptor of Descriptors::Kind::kEvents
  bool at_limit = false;     // its call is being ended because its time is over
  int signal = 0;            // to deliver when it goes on
  Task* vfork_parent = nullptr;
  bool waits_for_outside = false;
  bool may_be_signalled = false;  // while it was stopped
  bool reads_closed_file = false;
  // The kernel makes an interrupted call again, and its time must not start again with it.
  std::optional<Instant> restart_limit;
  std::optional<SignalSet> own_mask;  // while we block more, for the length of a call

  std::uint64_t hand_overs = 0;
  std::unordered_map<std::uint64_t, std::uint64_t> visits;  // to each kind of hand-over

  std::optional<Instant> idle_since;  // it has found nothing since
  bool looked_in_vain = false;        // after its last hand-over
  bool dozing = false;                // anybody's work brings `wakes` forward
  std::uint64_t quiet_calls = 0;      // in a row, that were no hand-over
  std::uint64_t clock_readings = 0;   // in a row

  std::size_t spin_period = 0;                                                   // in instructions
  enum class News : std::uint8_t { kNone, kDistant, kNear } news = News::kNone;  // for a spinner

  bool stepping = false;  // for gdb
};

}  // namespace fabric::scheduler
