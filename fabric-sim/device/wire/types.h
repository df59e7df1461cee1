// The numbers that InfiniBand packets carry, as types that cannot be mixed up.
#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/clock.h"

namespace fabric::wire {

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

enum class QpNumber : std::uint32_t {};
enum class Key : std::uint32_t {};

inline constexpr QpNumber kManagementQp{1};
inline constexpr QpNumber kMulticastQp{0xffffff};
inline constexpr std::uint32_t kMaxMtu = 4096;

template <typename Enum>
constexpr auto raw(Enum value) {
  return static_cast<std::underlying_type_t<Enum>>(value);
}

// A 24-bit packet sequence number. It wraps, so order holds only within half of its range.
class Psn {
 public:
  static constexpr std::uint32_t kWindow = 1U << 23;

  constexpr Psn() = default;
  constexpr explicit Psn(std::uint32_t value) : top_(value << 8) {}
  constexpr std::uint32_t value() const { return top_ >> 8; }

  friend constexpr Psn operator+(Psn psn, std::uint32_t count) {
    psn.top_ += count << 8;
    return psn;
  }
  friend constexpr std::int32_t operator-(Psn a, Psn b) { return a.after(b) >> 8; }
  friend constexpr std::strong_ordering operator<=>(Psn a, Psn b) { return a.after(b) <=> 0; }
  friend constexpr bool operator==(Psn, Psn) = default;

 private:
  constexpr std::int32_t after(Psn other) const {
    return static_cast<std::int32_t>(top_ - other.top_);
  }

  std::uint32_t top_ = 0;  // In the upper bits, so that it wraps by itself.
};

// A RoCEv2 GID, which is an IP address: IPv6, or IPv4 mapped into it.
struct Gid {
  std::array<std::uint8_t, 16> bytes{};

  static Gid from(const std::uint8_t* sixteen) {
    Gid gid;
    std::copy_n(sixteen, 16, gid.bytes.begin());
    return gid;
  }

  static constexpr Gid ipv4(std::uint32_t host_order) {
    Gid gid;
    gid.bytes[10] = gid.bytes[11] = 0xff;
    for (int i = 0; i < 4; ++i) gid.bytes[15 - i] = static_cast<std::uint8_t>(host_order >> 8 * i);
    return gid;
  }

  constexpr std::uint32_t low_word() const {
    return std::uint32_t{bytes[12]} << 24 | bytes[13] << 16 | bytes[14] << 8 | bytes[15];
  }
  constexpr bool is_ipv4() const { return *this == ipv4(low_word()); }
  constexpr bool is_any() const { return *this == Gid{} || *this == ipv4(0); }
  constexpr bool is_multicast() const {
    return is_ipv4() ? bytes[12] >> 4 == 0xe : bytes[0] == 0xff;
  }

  // NOLINTNEXTLINE(modernize-use-nullptr): the 0 is in the comparison that the compiler writes.
  friend constexpr auto operator<=>(const Gid&, const Gid&) = default;
};

// Timeouts travel as exponents: 4.096 us times two to that power.
constexpr Duration timeout_duration(unsigned exponent) {
  return Duration(std::int64_t{4096} << (exponent & 31));
}

// The wait that a five-bit RNR code stands for. Codes 1 to 31 rise from 10 us; 0 is the longest.
constexpr Duration rnr_duration(unsigned code) {
  code = (code & 31) == 0 ? 32 : code & 31;
  const std::int64_t tens = code == 1 ? 1 : (2 + code % 2) << (code / 2 - 1);
  return std::chrono::microseconds(10 * tens);
}

}  // namespace fabric::wire
