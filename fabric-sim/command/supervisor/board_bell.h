// Turns changes of the board, which come through a futex, into something that poll() can wait for.
#pragma once

#include <sys/eventfd.h>

#include <thread>

#include "base/error.h"
#include "base/fd.h"
#include "base/unseen.h"
#include "shared/board/board.h"

namespace fabric::supervisor {

class BoardBell {
 public:
  explicit BoardBell(board::Board& board)
      : board_(board),
        fd_(checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd")),
        thread_([this](const std::stop_token& stop) { ring_on_change(stop); }) {}
  BoardBell(const BoardBell&) = delete;
  BoardBell& operator=(const BoardBell&) = delete;
  ~BoardBell() {
    thread_.request_stop();
    board_.changed();
  }

  int fd() const { return fd_.get(); }

  // Whether it has rung since the last call.
  bool take() {
    eventfd_t count = 0;
    return read_unseen(fd_.get(), &count, sizeof count) > 0;
  }

 private:
  void ring_on_change(const std::stop_token& stop) {
    for (auto seen = board_.generation(); !stop.stop_requested(); seen = board_.generation()) {
      ::eventfd_write(fd_.get(), 1);
      board_.wait_for_change(seen);
    }
  }

  board::Board& board_;
  Fd fd_;
  std::jthread thread_;
};

}  // namespace fabric::supervisor
