// A lock-free map between 64-bit words, in zero-filled shared memory. Keys are never removed.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "shared/board/reserve.h"

namespace fabric::board {

template <unsigned kBits>
class SharedMap {
 public:
  // Once, before any other use. False if the disk is full.
  bool prepare() const { return reserve_on_disk(&has_room_, sizeof has_room_); }

  // The value of a key other than zero, which begins as zero. Null if there is no room for it.
  std::atomic<std::uint64_t>* at(std::uint64_t key) { return locate(key, true); }
  // Null if the key is new.
  std::atomic<std::uint64_t>* find(std::uint64_t key) { return locate(key, false); }

 private:
  static constexpr std::size_t kSize = std::size_t{1} << kBits;
  static constexpr std::size_t kMaxProbes = 256;
  static constexpr std::size_t kBlock = 64;  // Cells get their room on the disk so many at a time.

  struct Cell {
    std::atomic<std::uint64_t> key;
    std::atomic<std::uint64_t> value;
  };

  std::atomic<std::uint64_t>* locate(std::uint64_t key, bool claim) {
    const std::size_t home = (key * 0x9e3779b97f4a7c15) >> (64 - kBits);
    for (std::size_t probe = 0; probe < kMaxProbes; ++probe) {
      const std::size_t index = (home + probe) % kSize;
      if (std::atomic<bool>& has_room = has_room_[index / kBlock]; !has_room) {
        if (!claim || !reserve_on_disk(&cells_[index - index % kBlock], kBlock * sizeof(Cell)))
          return nullptr;
        has_room = true;
      }
      Cell& cell = cells_[index];
      std::uint64_t owner = cell.key.load();
      if (owner == 0 && !claim) return nullptr;
      if (owner == 0 && cell.key.compare_exchange_strong(owner, key)) return &cell.value;
      if (owner == key) return &cell.value;
    }
    return nullptr;
  }

  std::array<Cell, kSize> cells_;
  std::array<std::atomic<bool>, kSize / kBlock> has_room_;
};

}  // namespace fabric::board
