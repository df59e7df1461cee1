// What a thread of another process is blocked in, as the kernel sees it.
#pragma once

#include <sys/types.h>

#include <string>

namespace fabric::stacks {

struct SystemCall {
  std::string name;     // of its family: "poll" stands for ppoll too. Empty if we may not look
  std::string awaited;  // "a socket"; empty if there is no more to say
};

SystemCall system_call_of(pid_t thread);

}  // namespace fabric::stacks
