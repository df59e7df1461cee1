// What the descriptors of the run's processes lead to.
#pragma once

#include <set>

#include "base/clock.h"
#include "scheduler/task.h"

namespace fabric::scheduler {

class Descriptors {
 public:
  enum class Kind : std::uint8_t {
    kFile,     // or anything else that never waits for a thread of the run
    kOutside,  // a device, or a pipe or socket that the run was started with
    kRandom,
    kSocket,
    kChannel,  // a pipe or its like
    kEvents,   // an eventfd, a timerfd or their like, of which only a write wakes anybody
  };

  // All that the supervisor has open now counts as outside.
  explicit Descriptors(const Task& supervisor);

  // Of the first argument of the task's call.
  Kind kind_of(const Task& task) const;

 private:
  std::set<std::pair<dev_t, ino_t>> outside_;
};

// A descriptor of our own for the same open file. Not valid if there is none; errno says why.
Fd borrow(pid_t process, pid_t thread, int fd);
inline Fd borrow(const Task& task, int fd) {
  return borrow(task.process->id, task.tracee.id(), fd);
}

// For the socket of the task's call. Nagle's algorithm waits for the peer's delayed ACK, in real
// time, so it is turned off. False if it is known not to be TCP.
bool send_at_once(const Task& task);

// That socket's SO_RCVTIMEO or SO_SNDTIMEO, if it has one.
std::optional<timespec> socket_limit(const Task& task);

// N, if the task's call is on /dev/pts/N.
std::optional<unsigned> pseudo_terminal(const Task& task);

// Whether the task's call opens a named pipe.
bool opens_pipe(const Task& task);

}  // namespace fabric::scheduler
