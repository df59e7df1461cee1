// How long the processes that outlive CMD may go on before they are stopped.
//
// They get a second while they are busy, since they may have CMD's last packets still to act on. A
// server gets up to five for its clean-up, and may sleep in it. But one that waits for its next
// client may spin or sleep too, for ever. So the longer time is for a server whose listening
// process has ended, or does nothing but sleep; and until that process ends, a sleep that repeats
// is idling.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <tuple>

#include "base/clock.h"
#include "command/launch/members.h"
#include "command/launch/threads.h"

namespace fabric::supervisor {

class Grace {
 public:
  // `listeners` are, by node, the processes that have listened for a role: each node is a server.
  // In containers their IDs mean nothing to us, and they are taken to live on.
  Grace(std::map<int, std::set<pid_t>> listeners, bool in_containers);

  enum class Activity { kIdle, kSleeping, kBusy };
  Activity look_at(std::span<const launch::Member> members);

  // The end moves on while look_at() finds the server finishing, but never beyond the limit.
  Instant end() const { return end_; }
  Instant limit() const;

 private:
  bool still_listens(const std::set<pid_t>& listeners) const;
  bool has_reaped(pid_t pid);
  bool is_starved(pid_t pid);
  bool sleeps_for_first_time(const launch::Member& member, const launch::Sleep& sleep);

  const std::map<int, std::set<pid_t>> listeners_;
  const bool in_containers_;
  const Instant began_ = Clock::now();
  Instant end_;
  std::map<pid_t, unsigned long long> childrens_faults_;
  std::map<pid_t, Duration> used_at_first_;  // of processor time
  // By node, program and length of sleep.
  std::map<std::tuple<int, std::string, Duration>, Instant> wakings_;
};

}  // namespace fabric::supervisor
