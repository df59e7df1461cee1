// The descriptor that a program sees in place of a device's event descriptor. It is readable when
// the real one is, and also when we have an event of our own to give.
#pragma once

#include <cstdint>

#include "base/fd.h"

namespace fabric::interposer {

// An epoll descriptor, which can be polled and made non-blocking but not read. The real one stays
// its owner's, and becomes non-blocking.
class Relay {
 public:
  Relay() = default;
  // Empty, with errno set, if the process is out of descriptors.
  explicit Relay(int real);

  explicit operator bool() const { return static_cast<bool>(epoll_); }
  int fd() const { return epoll_.get(); }
  int real() const { return real_; }

  // These three need the lock of whatever holds the relay.
  void set_raised(bool raised);
  // From now on only set_raised() makes it readable.
  void hide_real();
  // The child of a fork shares it with the parent. This makes it the child's own, under the same
  // number and as new. False if there was no need.
  bool part_from_parent();

  // Waits as a read of the descriptor would, and is a cancellation point. False, with errno set,
  // where the read would have failed.
  static bool wait(int fd);

 private:
  int real_ = -1;
  std::uint32_t epoch_ = 0;
  Fd epoll_;
  Fd flag_;  // an eventfd, made when first raised
  bool raised_ = false;
};

}  // namespace fabric::interposer
