// What the checkers of a run's processes tell each other, since some misuse shows only to one who
// knows both ends.
//
// Each process has a file in the run's folder `check`, which its peers map. Beside it, a symbolic
// link for each of its QPs says which file and which notice are that QP's. All of it is lock-free.
// Whatever is missing, a peer outside the run for one, only leaves a check undone.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "base/mapping.h"
#include "interposer/check/intervals.h"
#include "shared/board/connections.h"
#include "shared/trace/stack.h"

namespace fabric::interposer::check {

// About one QP, from its making or its reset to its end. Only its own process writes it.
struct Notice {
  static constexpr std::uint64_t kStranger = ~std::uint64_t{0};
  static constexpr std::uint32_t kUnknownDepth = ~0U;

  void tell_message(std::optional<std::uint64_t> digest, std::uint64_t length);
  // Whether message `number`, counted from zero, is known to have had that length and other bytes.
  bool contradicts(std::uint64_t number, std::uint64_t length, std::uint64_t digest) const;
  bool knows(std::uint64_t number, std::uint64_t length) const;

  std::atomic<std::uint64_t> id;       // unique in the run, and changed when the notice is reused
  std::atomic<std::uint64_t> partner;  // the id of the notice that it is connected to, or kStranger
  std::atomic<std::uint32_t> depth;    // max_dest_rd_atomic
  std::atomic<bool> closed;
  std::atomic<bool> shuffled;  // its messages may have gone in another order than they were told
  std::atomic<bool> spins;     // its program answers writes without a completion, and never sleeps

  // Each is counted before it is posted.
  alignas(64) std::atomic<std::uint64_t> writes;
  std::atomic<std::uint64_t> messages;  // the requests that take a receive
  std::array<std::atomic<std::uint64_t>, 256> digests;
};

// Memory that a region still gives peers access to, and the program has let go of.
struct LostMemory {
  using Text = std::array<char, trace::StackText::kCapacity + 1>;

  std::atomic<std::uint64_t> key;  // the rkey plus one, set last; zero if this is not in use
  Range remote;
  Range local;
  bool unmapped;
  Text freed;
  Text registered;
};

struct Bulletin {
  static constexpr std::size_t kNotices = 1 << 14;

  // Peers call this before they post a write or an atomic.
  void tell_write(std::uint32_t rkey, Range range);
  bool may_have_been_written(Range range) const;

  std::atomic<std::uint64_t>& relaxed_entry(std::uint32_t rkey) {
    return relaxed[slot_of(rkey, relaxed.size())];
  }

  static std::size_t slot_of(std::uint32_t rkey, std::size_t count) {
    return (rkey * 0x9e3779b9U >> 16) % count;
  }

  alignas(64) std::atomic<std::uint64_t> writes;
  struct Hull {
    std::atomic<std::uint64_t> inverted_start, end;
  };
  alignas(64) std::array<Hull, 32> written;             // around all the writes with some keys
  std::array<std::atomic<std::uint64_t>, 256> relaxed;  // rkeys plus one, of RELAXED_ORDERING
  std::atomic<std::uint32_t> losses;                    // ever
  std::array<LostMemory, 8> lost;
  std::array<Notice, kNotices> notices;
};

// One process's hold on its own bulletin and those of its peers. It never lets go of one.
class Bulletins {
 public:
  struct Found {
    Bulletin* bulletin = nullptr;
    const Notice* notice = nullptr;
  };

  // Null if it cannot be made.
  Bulletin* own();
  Bulletin* own_if_made() const { return own_; }

  // A fresh notice for one of our QPs; null if there is none to be had.
  Notice* open(board::Endpoint qp);
  void close(board::Endpoint qp, Notice& notice);

  Found find(board::Endpoint qp);

 private:
  Bulletin* map(std::uint32_t token, int flags);

  std::map<std::uint32_t, Mapping> mapped_;
  Bulletin* own_ = nullptr;
  std::uint32_t token_ = 0;  // the name of our file
  std::uint32_t opened_ = 0;
  std::size_t used_ = 0;
  std::deque<Notice*> closed_;
};

}  // namespace fabric::interposer::check
