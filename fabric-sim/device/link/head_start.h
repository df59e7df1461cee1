// The head start that a node's programs get over a connection request that finds no listener.
//
// Many servers name their port, or say "go", just before they listen. On a real network they win
// that race, because the client has milliseconds of work to do on another machine. Here both may
// share one core, so no fixed delay is enough. The request waits instead until each process of the
// node has had some time of its own, in which waiting for a core does not count.
#pragma once

#include <sys/types.h>

#include <map>
#include <vector>

#include "base/clock.h"

namespace fabric::link {

// What the scheduler says of processes. Any number of requests can share one look.
class Activities {
 public:
  enum class State : std::uint8_t { kAsleep, kRunnable, kUnknown };
  struct Activity {
    State state = State::kUnknown;
    Duration cpu_time{};
  };

  Activity of(pid_t process);

 private:
  Instant taken_;
  std::map<pid_t, Activity> known_;
};

class HeadStart {
 public:
  static constexpr Duration kInterval = std::chrono::milliseconds(2);

  HeadStart(Activities& activities, const std::vector<pid_t>& processes);
  // Call it once in each interval, or less often.
  bool is_over();

 private:
  struct Runner {
    pid_t process;
    Duration cpu_time;
    Duration left;
  };

  Activities& activities_;
  std::vector<Runner> runners_;
};

}  // namespace fabric::link
