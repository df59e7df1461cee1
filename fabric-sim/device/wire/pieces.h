// The pieces of a program's memory that one packet's payload lies in.
#pragma once

#include <atomic>
#include <cstring>

#include "device/wire/types.h"

namespace fabric::wire {

class Pieces {
 public:
  static constexpr std::uint32_t kCapacity = 32;

  // Not defaulted, or `Pieces()` would clear the array for every packet.
  Pieces() {}
  explicit Pieces(Bytes only) { add(const_cast<std::byte*>(only.data()), only.size()); }

  void add(std::byte* data, std::size_t size) {
    if (size == 0) return;
    pieces_[count_++] = {data, size};
    size_ += size;
  }
  std::size_t size() const { return size_; }

  void gather(std::byte* out) const {
    for (const Piece& piece : std::span(pieces_.data(), count_)) {
      std::memcpy(out, piece.data, piece.size);
      out += piece.size;
    }
  }

  void scatter(const std::byte* in) const {
    for (const Piece& piece : std::span(pieces_.data(), count_)) {
      // Programs spin on a message's last byte, so it must land last.
      const std::size_t body = piece.size - 1;
      std::memcpy(piece.data, in, body);
      std::atomic_ref(piece.data[body]).store(in[body], std::memory_order_release);
      in += piece.size;
    }
  }

 private:
  struct Piece {
    std::byte* data;
    std::size_t size;
  };
  std::size_t count_ = 0;
  std::size_t size_ = 0;
  std::array<Piece, kCapacity> pieces_;
};

}  // namespace fabric::wire
