// A checksum of the program's bytes, at the speed of memory. It is the same however they are cut
// into segments. It need only notice accidents.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "interposer/check/intervals.h"

namespace fabric::interposer::check {

class Digest {
 public:
  void add(Range range) {
    const auto* next = static_cast<const std::byte*>(range.data());
    std::size_t left = range.size();
    if (const std::size_t held = size_ % kBlock; held != 0) {
      const std::size_t part = std::min(left, kBlock - held);
      std::memcpy(&partial_[held], next, part);
      if (held + part == kBlock) absorb(partial_.data(), 1);
      next += part;
      left -= part;
    }
    size_ += range.size();
    if (left >= kBlock) absorb(next, left / kBlock);
    if (left % kBlock == 0) return;
    partial_ = {};
    std::memcpy(partial_.data(), next + left / kBlock * kBlock, left % kBlock);
  }

  // Call it once, at the end.
  std::uint64_t finish() {
    if (size_ % kBlock != 0) absorb(partial_.data(), 1);
    std::uint64_t value = size_;
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      const Lanes both = sums_[i] + (weighted_[i] << 1);
      value = (std::rotl(value, 23) + both[0]) * 0x9e3779b97f4a7c15;
      value = (std::rotl(value, 23) + both[1]) * 0x9e3779b97f4a7c15;
    }
    return value ^ value >> 32;
  }

 private:
  using Lanes = std::uint64_t __attribute__((vector_size(16)));
  static constexpr std::size_t kBlock = 64;

  // Fletcher's two sums. The shift keeps a change in the top bits from wrapping away.
  void absorb(const std::byte* next, std::size_t blocks) {
    auto sums = sums_;
    auto weighted = weighted_;
    for (; blocks != 0; --blocks) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < 4; ++i, next += sizeof(Lanes)) {
        Lanes lanes;
        __builtin_memcpy(&lanes, next, sizeof lanes);
        sums[i] += lanes;
        weighted[i] += sums[i] ^ sums[i] >> 29;
      }
    }
    sums_ = sums;
    weighted_ = weighted;
  }

  std::array<Lanes, kBlock / sizeof(Lanes)> sums_{};
  std::array<Lanes, kBlock / sizeof(Lanes)> weighted_{};
  std::array<std::byte, kBlock> partial_;
  std::uint64_t size_ = 0;
};

}  // namespace fabric::interposer::check
