// Which thread is blocked on which EVD, channel or destroy, for the report of a run that times out.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <vector>

#include "interposer/calls.h"

namespace fabric::interposer {

struct Wait {
  pid_t thread;
  rules::Call call;
  std::uint64_t object;
};

// The calling thread counts as waiting for as long as this lives.
class Waiting {
 public:
  Waiting(const CallInfo& call, const void* object);
  Waiting(const Waiting&) = delete;
  ~Waiting();
};

std::vector<Wait> current_waits();

}  // namespace fabric::interposer
