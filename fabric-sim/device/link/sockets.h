// The Unix sockets by which two processes meet, wake each other, and learn of each other's death.
// These run inside verbs calls, so none is a cancellation point or passes through libc's hooks.
#pragma once

#include <string>

#include "base/fd.h"
#include "device/link/addresses.h"

namespace fabric::link {

// Throws std::system_error.
Fd listen_at(int directory, const std::string& name);
// Empty if nobody listens there. Throws std::system_error when this process is out of descriptors.
Fd connect_to(int directory, const std::string& name);
// Empty if nobody waits, or with errno set.
Fd accept_from(int listener);

// The first message on a socket: who calls, and the memory of the pair's rings.
struct Greeting {
  ProcessId caller;
  Fd memory;
};
bool send_greeting(int socket, ProcessId caller, int memory);
// Empty if it has not come yet. Its memory is empty if it never will.
std::optional<Greeting> receive_greeting(int socket);

void send_wakeup(int socket);
// Swallows wake-ups. False once the other end has hung up.
bool drain_wakeups(int socket);
bool has_hung_up(int socket);

}  // namespace fabric::link
