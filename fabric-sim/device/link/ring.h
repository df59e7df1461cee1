// A ring of frames in shared memory, with one writer and one reader.
//
// Each frame starts on a cache line with its own size, stored last, and the writer keeps the next
// frame's size zero. So a short frame reaches a spinning reader in one line, with no shared index
// in between. The reader checks each size: the other process may be corrupt.
#pragma once

#include <atomic>

#include "base/hints.h"
#include "device/wire/types.h"

namespace fabric::link {

inline constexpr std::size_t kLine = 64;

struct RingMemory {
  // A writer goes round only the narrow start of the ring, so that the rest takes no memory, unless
  // it is told to widen. That doubles bulk speed, as lines leave the reader's cache between laps.
  static constexpr std::size_t kNarrow = std::size_t{64} << 10;
  static constexpr std::size_t kSize = std::size_t{1} << 20;

  // Apart by two lines, since processors fetch lines in pairs.
  alignas(2 * kLine) std::atomic<std::uint64_t> consumed;
  alignas(2 * kLine) std::atomic<bool> reader_asleep;
  std::atomic<bool> writer_wants_room;
  std::atomic<int> reader_core;  // Where it last waited, from 1.
  alignas(2 * kLine) std::array<std::byte, kSize> bytes;

  std::atomic_ref<std::uint32_t> size_at(std::uint64_t position) {
    return std::atomic_ref(*reinterpret_cast<std::uint32_t*>(&bytes[position % kSize]));
  }
  std::byte* frame_at(std::uint64_t position) { return &bytes[position % kSize] + 4; }

  static constexpr std::uint32_t kWrap = ~0U;  // In place of a size: go on at the ring's start.
  static constexpr std::size_t footprint(std::size_t size) {
    return (4 + size + kLine - 1) & -kLine;
  }
  static constexpr std::size_t until_end(std::uint64_t position) {
    return kSize - position % kSize;
  }
};

class RingWriter {
 public:
  explicit RingWriter(RingMemory& ring) : ring_(ring) {}

  // Whether the frame is known to fit at next_frame(), which is quicker to tell than has_room().
  bool is_clear(std::size_t size) const { return head_ + size + kLine <= clear_until_; }
  std::byte* next_frame() const { return ring_.frame_at(head_); }

  bool has_room(std::size_t size) {
    const std::size_t needed = RingMemory::footprint(size);
    const std::size_t skipped = fits_in_lap(needed) ? 0 : RingMemory::until_end(head_);
    // Two more lines, for the zeros that commit() writes ahead.
    const std::uint64_t end = head_ + skipped + needed + 2 * kLine;
    if (end <= consumed_ + RingMemory::kSize) return true;
    consumed_ = std::min(head_, ring_.consumed.load(std::memory_order_acquire));
    return end <= consumed_ + RingMemory::kSize;
  }

  // Where to write a frame for which there is room.
  std::byte* begin(std::size_t size) {
    if (!fits_in_lap(RingMemory::footprint(size))) {
      publish(RingMemory::kWrap, RingMemory::until_end(head_));
    }
    clear_until_ = std::min(head_ - head_ % RingMemory::kSize + lap_,
                            consumed_ + RingMemory::kSize - 2 * kLine) -
                   4;
    return next_frame();
  }

  void commit(std::size_t size) {
    publish(static_cast<std::uint32_t>(size), RingMemory::footprint(size));
    // If the next frame is short, this spares it from waiting for a second line.
    cleared_ = head_ + kLine;
    ring_.size_at(cleared_).store(0, std::memory_order_relaxed);
    prefetch_to_write(ring_.frame_at(head_ + 4 * kLine));
  }

  // Starts to take the next frame's line from the reader, who spins on it.
  void prepare() const { prefetch_to_write(ring_.frame_at(head_)); }

  // Not between has_room() and begin().
  void set_wide(bool wide) {
    lap_ = wide ? RingMemory::kSize : RingMemory::kNarrow;
    clear_until_ = 0;
  }
  std::size_t lap() const { return lap_; }
  std::uint64_t head() const { return head_; }

 private:
  bool fits_in_lap(std::size_t footprint) const {
    return head_ % RingMemory::kSize + footprint <= lap_;
  }

  void publish(std::uint32_t size, std::size_t footprint) {
    const std::uint64_t next = head_ + footprint;
    if (next != cleared_) ring_.size_at(next).store(0, std::memory_order_relaxed);
    ring_.size_at(head_).store(size, std::memory_order_release);
    head_ = next;
  }

  RingMemory& ring_;
  std::size_t lap_ = RingMemory::kNarrow;
  std::uint64_t head_ = 0;
  std::uint64_t consumed_ = 0;  // As last seen.
  std::uint64_t cleared_ = 0;
  std::uint64_t clear_until_ = 0;
};

class RingReader {
 public:
  explicit RingReader(RingMemory& ring) : ring_(ring) {}

  bool empty() const { return ring_.size_at(tail_).load(std::memory_order_relaxed) == 0; }

  // The next frame, which stays in place until pop(). Empty if there is none, or it makes no sense.
  wire::Bytes front() {
    std::uint32_t size = ring_.size_at(tail_).load(std::memory_order_acquire);
    if (size == RingMemory::kWrap) {
      tail_ += RingMemory::until_end(tail_);
      size = ring_.size_at(tail_).load(std::memory_order_acquire);
    }
    corrupt_ = RingMemory::footprint(size) > RingMemory::until_end(tail_);
    return {ring_.frame_at(tail_), corrupt_ ? 0 : size};
  }

  // The frame after the front one, if it has come and follows it directly.
  wire::Bytes behind(wire::Bytes front) const {
    const std::uint64_t next = tail_ + RingMemory::footprint(front.size());
    const std::uint32_t size = ring_.size_at(next).load(std::memory_order_acquire);
    return {ring_.frame_at(next),
            RingMemory::footprint(size) > RingMemory::until_end(next) ? 0 : size};
  }

  void pop(wire::Bytes frame) {
    tail_ += RingMemory::footprint(frame.size());
    ring_.consumed.store(tail_, std::memory_order_release);
  }

  bool corrupt() const { return corrupt_; }

 private:
  RingMemory& ring_;
  std::uint64_t tail_ = 0;
  bool corrupt_ = false;
};

}  // namespace fabric::link
