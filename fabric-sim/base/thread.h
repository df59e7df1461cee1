// Being a guest among a program's threads: threads of our own, and cancellation of the program's.
#pragma once

#include <pthread.h>

#include <csignal>
#include <functional>
#include <initializer_list>

// clone(), by the name that sanitizers leave alone: they would take the call for a fork.
extern "C" int raw_clone(int (*body)(void*), void* stack, int flags, void* argument,
                         ...) asm("__clone");

namespace fabric {

// Starts a detached thread that takes none of the program's signals, and waits until it has begun.
// Throws std::system_error.
void start_thread(const char* name, std::function<void()> body);

// Blocks all signals but those named, so that a thread or child made meanwhile takes none.
class SignalsBlocked {
 public:
  explicit SignalsBlocked(std::initializer_list<int> spared = {}) {
    sigset_t blocked;
    ::sigfillset(&blocked);
    for (const int signal : spared) ::sigdelset(&blocked, signal);
    ::pthread_sigmask(SIG_SETMASK, &blocked, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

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
