// One attempt to connect, as both of its ends saw it. The ends may belong to different threads.
//
// What is sent follows from who sends it and its place in the stream, so a receiver can check it
// without asking.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "harness/objects.h"
#include "walk/history.h"
#include "walk/plan.h"

namespace conformance::walk {

inline constexpr size_t kLongestTransfer = 9000;  // three packets
inline constexpr size_t kWindowSize = 64 << 10;

class Conversation {
 public:
  // Apart from the atomics, only its owner writes here, and others read once that is over.
  struct End {
    // Private data, which begins with the conversation's number.
    std::string greeting() const;
    std::string_view message(uint64_t number) const;
    // What the peer's RDMA writes put into the window, from its start on. None is overwritten.
    std::string_view scripture() const;

    uint32_t conversation = 0;
    bool active = false;
    std::unique_ptr<char[]> bytes{new char[kWindowSize]};
    Memory window;

    std::atomic<bool> quit = false;  // it is about to disconnect, reject or free
    std::atomic<bool> accepted = false;
    std::atomic<bool> rejected = false;
    std::atomic<uint64_t> sends_begun = 0;
    uint64_t sends_acknowledged = 0;
    uint64_t received = 0;
    bool established = false;
    bool saw_every_completion = false;
    std::optional<History> ended_without_cause;
  };

  explicit Conversation(uint32_t number);
  static uint32_t number_in(const DAT_CR_PARAM& request, Where where = {});

  End& active() { return ends_[0]; }
  End& passive() { return ends_[1]; }
  End& peer_of(const End& end) { return end.active ? passive() : active(); }

  // On a busy machine the connection manager can tire of waiting for a thread.
  bool has_taken_long() const;
  // The checks that need both ends, once their threads have stopped.
  void judge(Harm harm) const;

  bool has_timeout = false;
  bool requested = false;  // the listener has had its request

 private:
  std::array<End, 2> ends_;
  std::chrono::steady_clock::time_point begun_ = std::chrono::steady_clock::now();
};

}  // namespace conformance::walk
