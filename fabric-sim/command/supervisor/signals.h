// Signals as a descriptor, and the requests that pass from a RunHandle to its supervisor.
#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <initializer_list>
#include <optional>

#include "base/fd.h"

namespace fabric::supervisor {

// Blocks the signals for as long as it lives. Leaves out SIGHUP under nohup.
class Signals {
 public:
  explicit Signals(std::initializer_list<int> numbers);
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  int fd() const { return fd_.get(); }

  // Does not wait.
  std::optional<signalfd_siginfo> take();

 private:
  sigset_t before_{};
  Fd fd_;
};

// A request is one byte: the signal to stop for, or this.
inline constexpr int kKeyboardRequest = 255;

void send_request(int channel, int request);

// Does not wait. A channel whose other end has gone gives SIGHUP.
std::optional<int> take_request(int channel);

}  // namespace fabric::supervisor
