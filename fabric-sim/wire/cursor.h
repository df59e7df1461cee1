// Big-endian field access. One layout function, run with a Writer or a Reader, both encodes and
// decodes a format, so the two cannot disagree. The caller has checked the buffer's size.
#pragma once

#include <endian.h>

#include <cstring>
#include <type_traits>

#include "wire/types.h"

namespace fabric::wire {

class Writer {
 public:
  explicit Writer(std::byte* at) : at_(at) {}
  std::byte* position() const { return at_; }

  template <std::size_t Size, typename T>
  void field(const T& value) {
    std::uint64_t number = 0;
    if constexpr (std::is_same_v<T, Psn>) {
      number = value.value();
    } else {
      number = static_cast<std::uint64_t>(value);
    }
    if constexpr (Size > 1) number = htobe64(number << (64 - 8 * Size));
    if constexpr (Size == 1) number = htole64(number);
    bytes(&number, Size);
  }

  // The part of one byte from bit `shift` up. A byte's parts come high to low, then end_byte().
  template <typename T>
  void bits(const T& value, unsigned shift, unsigned width) {
    partial_ |= (static_cast<unsigned>(value) & ((1U << width) - 1)) << shift;
  }
  void end_byte() {
    field<1>(partial_);
    partial_ = 0;
  }

  template <std::size_t Size>
  void constant(std::uint64_t value) {
    field<Size>(value);
  }
  void bytes(const void* data, std::size_t size) {
    std::memcpy(at_, data, size);
    at_ += size;
  }
  void skip(std::size_t size) {
    std::memset(at_, 0, size);
    at_ += size;
  }

 private:
  std::byte* at_;
  unsigned partial_ = 0;
};

class Reader {
 public:
  explicit Reader(const std::byte* at) : at_(at) {}

  template <std::size_t Size, typename T>
  void field(T& value) {
    const std::uint64_t number = load<Size>();
    if constexpr (std::is_same_v<T, Psn>) {
      value = Psn(static_cast<std::uint32_t>(number));
    } else {
      value = static_cast<T>(number);
    }
  }

  template <typename T>
  void bits(T& value, unsigned shift, unsigned width) {
    value = static_cast<T>(std::to_integer<unsigned>(*at_) >> shift & ((1U << width) - 1));
  }
  void end_byte() { ++at_; }

  template <std::size_t Size>
  void constant(std::uint64_t /*value*/) {
    at_ += Size;
  }
  void bytes(void* data, std::size_t size) {
    std::memcpy(data, at_, size);
    at_ += size;
  }
  void skip(std::size_t size) { at_ += size; }

 private:
  template <std::size_t Size>
  std::uint64_t load() {
    if constexpr (Size == 3) {
      // In two loads, since widening three bytes through memory stalls the processor.
      const std::uint64_t high = load<1>();
      return high << 16 | load<2>();
    } else {
      std::uint64_t number = 0;
      bytes(&number, Size);
      return be64toh(number) >> (64 - 8 * Size);
    }
  }

  const std::byte* at_;
};

}  // namespace fabric::wire
