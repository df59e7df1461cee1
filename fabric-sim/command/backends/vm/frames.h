// The frames that pass between the host and the agent in the guest, over one byte stream.
//
//   agent: kReady    host: kStart    then kInput, kOutput... in any order    agent: kExit
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "command/launch/words.h"

namespace fabric::backends::vm {

enum class Tag : std::uint32_t {
  kReady,
  kVariables,   // packed NAME=VALUE words, for the command to come
  kStart,       // packed words: the working directory, then the command
  kInput,       // for its standard input, or the end of that if empty
  kInputTaken,  // the host sends no more input until then, so that nothing queues behind it
  kStop,
  kOutput,
  kErrors,
  kOutputClosed,  // nobody on the host reads the standard output any more
  kExit,          // the status, in decimal
  kAsk,           // packed words: a short command to run beside the main one
  kAnswer,        // packed words: its status, standard output and standard error
};

struct Frame {
  Tag tag;
  std::string body;
};

class FrameStream {
 public:
  explicit FrameStream(Fd stream) : stream_(std::move(stream)) {}

  int fd() const { return stream_.get(); }

  // False if the other end has gone.
  bool send(Tag tag, std::string_view body = {}) const;

  // Blocks for a whole frame. Nothing if the other end has gone. Throws if it talks nonsense.
  std::optional<Frame> receive() const;

 private:
  Fd stream_;
};

// Words that may hold any byte, as one body, and back.
std::string pack(const launch::Words& words);
launch::Words unpack(std::string_view body);

}  // namespace fabric::backends::vm
