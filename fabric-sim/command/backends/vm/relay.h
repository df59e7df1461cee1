// The host's side of one command in the guest: its streams, its exit status, and the questions
// that other terminals ask of it.
#pragma once

#include <optional>
#include <string>

#include "base/clock.h"
#include "command/backends/vm/frames.h"
#include "command/launch/process.h"

namespace fabric::backends::vm {

class Relay {
 public:
  // Questions arrive at a socket in `directory`, which only its owner can enter.
  Relay(const FrameStream& guest, const std::string& directory, launch::Streams streams, int stop);

  // The command's exit status. Nothing if the guest ended first, or the deadline passed. Once
  // `stop` is readable the command has a little while to end, and then this throws Stopped.
  std::optional<int> carry(Instant deadline);

 private:
  void take(const Frame& frame);
  void read_input();
  bool show(int stream, std::string_view bytes) const;
  void accept_question();

  const FrameStream& guest_;
  launch::Streams streams_;
  int stop_;
  Fd listener_;
  std::optional<FrameStream> asker_;
  bool input_wanted_ = true;
  std::optional<int> status_;
};

// Runs a short command in the guest of the run in `directory`, prints what it printed, and returns
// its exit status. Nothing if that run has no guest.
std::optional<int> ask_guest(const std::string& directory, const launch::Words& command);

}  // namespace fabric::backends::vm
