// Being a guest among a program's threads: threads of our own, and cancellation of the program's.
#pragma once

#include <pthread.h>

#include <functional>

namespace fabric {

// Starts a detached thread that takes none of the program's signals. Throws std::system_error.
void start_thread(const char* name, std::function<void()> body);

// What we call may be a cancellation point that the thread would not have met without us.
class Uncancellable {
 public:
  Uncancellable() { ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  Uncancellable(const Uncancellable&) = delete;
  ~Uncancellable() { ::pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = 0;
};

}  // namespace fabric
