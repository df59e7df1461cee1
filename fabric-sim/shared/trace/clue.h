// What one end knows of why something failed. It goes into the trace as a `clue`, and the command
// joins the clues of both ends with the errors that programs were given (command/causes).
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/clock.h"

namespace fabric::trace {

class Writer;

// Users' tools rely on these, so none is ever renamed. Each has a row in docs/causes.md.
// clang-format off
inline constexpr auto kCauseCodes = std::to_array<std::string_view>({
    "unknown",
    "key-unknown", "key-dead", "key-local", "key-pd", "key-qp", "key-kind", "key-rights",
    "key-range", "key-revoked",
    "short-receive", "no-receive", "qp-rights", "read-depth", "misaligned", "too-long",
    "bad-request", "bad-packet",
    "packet-loss", "packet-delay", "port-down", "qp-mismatch", "psn-mismatch", "gid-mismatch",
    "mtu-mismatch", "qkey-mismatch", "pkey-mismatch",
    "peer-not-ready", "peer-closed", "peer-failed", "peer-gone",
    "send-queue-full", "receive-queue-full", "inline-size", "too-many-segments", "post-refused",
    "cq-overrun", "evd-overflow",
    "wrong-state", "over-limit", "memlock", "in-use", "address-in-use", "bad-address", "bad-memory",
    "bad-handle", "bad-argument", "unsupported",
    "no-listener", "rejected", "stale-connection", "not-accepted", "backlog-full", "no-answer",
    "disconnected", "moved-to-error", "left-over",
    "forged", "device-lost",
});
// clang-format on

class Code {
 public:
  constexpr Code() = default;
  // A code that is not in the table does not compile.
  consteval Code(const char* text) {
    while (kCauseCodes.at(index_) != text) ++index_;
  }

  constexpr std::string_view text() const { return kCauseCodes[index_]; }
  bool operator==(const Code&) const = default;

 private:
  std::uint8_t index_ = 0;
};

struct Clue {
  Code code;
  // A sentence that reads the same at both ends, so it names nodes and says neither "we" nor "the
  // peer". The command puts the rule's text in place of the words "a rule".
  std::string why;
  std::uint32_t rule = 0;

  explicit operator bool() const { return code != Code(); }
};

// What a clue is about: the `name` of its record. docs/trace.md has the fields of each.
namespace about {
inline constexpr std::string_view kRequest = "request";
inline constexpr std::string_view kRefusal = "refusal";
inline constexpr std::string_view kDiscard = "discard";
inline constexpr std::string_view kDrop = "drop";
inline constexpr std::string_view kQp = "qp";
inline constexpr std::string_view kQueue = "queue";
inline constexpr std::string_view kConnection = "connection";
inline constexpr std::string_view kCall = "call";
}  // namespace about

// For the call that this thread is about to fail, with that error if one is named. Of a flood of
// the same clue, only a few each second are written.
void explain_call(const Writer& writer, const Clue& clue, std::string_view error = {});

// Joins texts and whole numbers.
template <typename... Parts>
std::string words(const Parts&... parts) {
  std::string text;
  const auto add = [&]<typename Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (add(parts), ...);
  return text;
}

template <typename... Parts>
Clue because(Code code, const Parts&... parts) {
  return {code, words(parts...)};
}

std::string hex(std::uint64_t number);
// "1 byte", "2 bytes"
std::string counted(std::uint64_t count, std::string_view noun);
// "3 ms", "1.5 s"
std::string roughly(Duration duration);
// " with 64 bytes at 0x1000, and the range of 8 bytes at 0x103c ends 4 bytes past its end"
std::string range_in_words(std::uint64_t start, std::uint64_t length, std::uint64_t address,
                           std::uint64_t size);
// "process 41 (rping)"
std::string process_named(pid_t pid);

}  // namespace fabric::trace
