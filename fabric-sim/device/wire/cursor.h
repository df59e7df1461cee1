// Big-endian field access. One layout function, run with a Writer or a Reader, both encodes and
// decodes a format, so the two cannot disagree. The caller has checked the buffer's size.
#pragma once

#include <endian.h>

#include <cstring>
#include <type_traits>

#include "device/wire/types.h"

namespace fabric::wire {

template <typename T>
constexpr std::uint64_t to_number(const T& value) {
  if constexpr (std::is_same_v<T, Psn>) {
    return value.value();
  } else {
    return static_cast<std::uint64_t>(value);
  }
}

template <typename T>
constexpr T from_number(std::uint64_t number) {
  if constexpr (std::is_same_v<T, Psn>) {
    return Psn(static_cast<std::uint32_t>(number));
  } else {
    return static_cast<T>(number);
  }
}

// A field's place in a 32-bit word, as the specification draws it.
template <unsigned kShift, unsigned kWidth, typename T>
struct Part {
  static constexpr std::uint64_t kMask = (std::uint64_t{1} << kWidth) - 1;
  std::uint64_t placed() const { return (to_number(value) & kMask) << kShift; }
  void take_from(std::uint64_t word) const { value = from_number<T>(word >> kShift & kMask); }
  T& value;
};

template <unsigned kShift, unsigned kWidth, typename T>
constexpr Part<kShift, kWidth, T> at(T& value) {
  return {value};
}

class Writer {
 public:
  explicit Writer(std::byte* at) : at_(at) {}
  std::byte* position() const { return at_; }

  template <std::size_t Size, typename T>
  void field(const T& value) {
    std::uint64_t number = to_number(value);
    if constexpr (Size == 4) number = htole64(le32toh(htobe32(static_cast<std::uint32_t>(number))));
    if constexpr (Size > 1 && Size != 4) number = htobe64(number << (64 - 8 * Size));
    if constexpr (Size == 1) number = htole64(number);
    bytes(&number, Size);
  }

  template <typename... Parts>
  void word(Parts... parts) {
    field<4>((parts.placed() | ...));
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
    value = from_number<T>(load<Size>());
  }

  template <typename... Parts>
  void word(Parts... parts) {
    const std::uint64_t whole = load<4>();
    (parts.take_from(whole), ...);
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
    std::conditional_t<Size == 4, std::uint32_t, std::uint64_t> number = 0;
    bytes(&number, Size);
    if constexpr (Size == 4) {
      return be32toh(number);
    } else {
      return be64toh(number) >> (64 - 8 * Size);
    }
  }

  const std::byte* at_;
};

}  // namespace fabric::wire
