// The pieces of a program's memory that one packet's payload lies in.
#pragma once

#include <atomic>
#include <cstring>
#include <utility>

#include "base/hints.h"
#include "device/pinning/pin.h"
#include "device/wire/types.h"

// Null unless the program has AddressSanitizer.
extern "C" [[gnu::weak, gnu::visibility("default")]] void asan_start() asm("__asan_init");

namespace fabric::wire {

// Where some bytes were when they were registered, and the pin that knows where they are now.
struct Place {
  std::byte* data;
  const pinning::Pin* pin;  // Null for memory of the device's own.

  template <typename Use>
  void access(std::size_t size, int need, Use use) const {
    pin != nullptr ? pin->access(data, size, need, use) : use(data, size);
  }
  explicit operator bool() const { return data != nullptr; }
};

class Pieces {
 public:
  static constexpr std::uint32_t kCapacity = 32;

  // Not defaulted, or `Pieces()` would clear the array for every packet.
  Pieces() {}
  explicit Pieces(Bytes only) { add({const_cast<std::byte*>(only.data())}, only.size()); }

  void add(Place place, std::size_t size) {
    if (size == 0) return;
    pieces_[count_++] = {place, size};
    size_ += size;
  }
  std::size_t size() const { return size_; }

  // Otherwise it is the device's own, as inline data is.
  bool is_registered() const { return count_ != 0 && pieces_[0].place.pin != nullptr; }

  template <typename Visit>
  void for_each(Visit visit) const {
    for (const Piece& piece : std::span(pieces_.data(), count_)) visit(piece.place, piece.size);
  }

  void gather(std::byte* out) const {
    for (const Piece& piece : std::span(pieces_.data(), count_)) {
      piece.place.access(piece.size, PROT_READ,
                         [out](const std::byte* data, std::size_t size) mutable {
                           copy<true>(std::exchange(out, out + size), data, size);
                         });
      out += piece.size;
    }
  }

  void scatter(const std::byte* in) const {
    for (const Piece& piece : std::span(pieces_.data(), count_)) {
      piece.place.access(piece.size, PROT_WRITE, [in](std::byte* data, std::size_t size) mutable {
        // Programs spin on a message's last byte, so it must land last.
        const std::size_t body = size - 1;
        copy<false>(data, in, body);
        std::atomic_ref(data[body]).store(in[body], std::memory_order_release);
        in += size;
      });
      in += piece.size;
    }
  }

 private:
  // For a packet, memcpy uses a string instruction, which on some processors takes twice as long
  // over lines that another core has, and far longer if the two ends are aligned differently. But
  // only a real call lets AddressSanitizer see a region that overruns its block.
  template <bool kToRing>
  static void copy(std::byte* to, const std::byte* from, std::size_t size) {
    constexpr std::size_t kStep = 64;
    constexpr std::size_t kAhead = 1024;
    std::size_t done = 0;
    const bool by_lines = size >= kAhead && asan_start == nullptr;
    for (; by_lines && done + kStep <= size; done += kStep) {
      kToRing ? prefetch_to_write(to + done + kAhead)
              : __builtin_prefetch(from + done + kAhead / 4);
      std::memcpy(to + done, from + done, kStep);
    }
    if (done != size) std::memcpy(to + done, from + done, size - done);
  }

  struct Piece {
    Place place;
    std::size_t size;
  };
  std::size_t count_ = 0;
  std::size_t size_ = 0;
  std::array<Piece, kCapacity> pieces_;
};

}  // namespace fabric::wire
