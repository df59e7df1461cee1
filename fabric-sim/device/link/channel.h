// The path between two processes: a ring each way, and a socket for wake-ups.
//
// No wake-up is lost, because each side stores, then fences, then loads what the other stores. A
// side that is about to wait stores a flag and looks at the ring again. A side that has changed the
// ring looks at the flags. So at least one of the two sees the other.
#pragma once

#include <memory>
#include <vector>

#include "base/fd.h"
#include "base/fifo.h"
#include "base/mapping.h"
#include "device/link/frame.h"
#include "device/link/ring.h"

namespace fabric::link {

class Channel {
 public:
  // A process talks to itself through one ring and both ends of a socket pair.
  enum class Role : std::uint8_t { kCaller, kCalled, kSelf };
  using List = std::vector<std::shared_ptr<Channel>>;

  // Throws std::system_error.
  static Fd make_memory();
  Channel(ProcessId peer, Role role, Fd socket, const Fd& memory);

  ProcessId peer() const { return peer_; }
  int socket() const { return socket_.get(); }
  RingReader& reader() { return reader_; }
  // Nothing has arrived, and nobody here waits for room. It needs no lock.
  bool is_quiet() const {
    const std::uint64_t next = in_.consumed.load(std::memory_order_relaxed) & -kLine;
    return in_.size_at(next).load(std::memory_order_relaxed) == 0 &&
           !out_.writer_wants_room.load(std::memory_order_relaxed);
  }

  // Tells the peer where we wait, and says whether it polls there too. It needs no lock.
  bool shares_core(int core) const {
    if (in_.reader_core.load(std::memory_order_relaxed) != core + 1)
      in_.reader_core.store(core + 1, std::memory_order_relaxed);
    return &in_ != &out_ && out_.reader_core.load(std::memory_order_relaxed) == core + 1 &&
           !out_.reader_asleep.load(std::memory_order_relaxed);
  }

  void set_wide(bool wide) {
    writer_.set_wide(wide);
    has_been_wide_ |= wide;
  }
  // Narrowing gives no memory back.
  bool has_been_wide() const { return has_been_wide_; }

  // Data asks first, and waits for room. Short control frames do not: they queue here instead.
  bool has_room(std::size_t size) { return backlog_.empty() && writer_.has_room(size + kSpare); }
  // If so, it has room, and the frame may be written without begin().
  bool is_clear(std::size_t size) const { return !wants_room_ && writer_.is_clear(size + kSpare); }
  std::byte* begin_clear() {
    written_ = true;
    return writer_.next_frame();
  }
  void commit_clear(std::size_t size) { writer_.commit(size); }
  void prepare() const { writer_.prepare(); }
  std::byte* begin(std::size_t size) {
    written_ = true;
    return backlog_.empty() && writer_.has_room(size) ? writer_.begin(size)
                                                      : begin_in_backlog(size);
  }
  void commit(std::size_t size) {
    if (backlog_.empty()) writer_.commit(size);
  }

  // Whether anyone here waits for the ring to drain, in which case the peer wakes us when it has.
  void want_room();
  bool wants_room() const { return wants_room_; }
  // True, once, when the wait is over.
  bool take_room();

  void note_read() { read_ = true; }
  bool touched() const { return read_ || written_; }
  void insist() { insists_ = true; }
  // Wakes the sleeping peers that have frames to read or room to write.
  static void wake_peers(const List& channels);
  // Whether peers are to wake us. Poll once more after setting it.
  static void set_asleep(const List& channels, bool asleep);

  // Wakes a peer that claims to be polling, yet has read nothing since the last call, or still
  // waits for room in a ring that is empty.
  void nudge();

  void abandon() { socket_.reset(); }

 private:
  static constexpr std::size_t kSpare = 2048;  // Kept free of data, for control frames.

  std::byte* begin_in_backlog(std::size_t size);
  void wake_peer_if_needed();

  ProcessId peer_;
  Fd socket_;
  Mapping mapping_;
  RingMemory& out_;
  RingMemory& in_;
  RingWriter writer_{out_};
  RingReader reader_{in_};
  Fifo<std::vector<std::byte>> backlog_;
  bool wants_room_ = false;
  bool written_ = false;
  bool read_ = false;
  bool insists_ = false;
  bool has_been_wide_ = false;
  std::uint64_t seen_consumed_ = 0;
  std::uint64_t nudged_at_ = 0;
};

}  // namespace fabric::link
