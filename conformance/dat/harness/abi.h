// The version of DAT that this build of the suite speaks. Every source is compiled once for each.
#pragma once

#include <netinet/in.h>

#include <bit>
#include <cstdarg>
#include <type_traits>

// clang-format off
#if SUITE_DAT == 2
#include <dat2/udat.h>
#include <dat2/dat_registry.h>
#include <dat2/dat_ib_extensions.h>
#else
#include <dat/dat_registry.h>
#endif
// clang-format on

// DAT's flags are enumerations, which in C++ do not survive an OR.
template <typename Flags>
concept DatFlags = std::is_same_v<Flags, DAT_EVD_FLAGS> ||
    std::is_same_v<Flags, DAT_MEM_PRIV_FLAGS> || std::is_same_v<Flags, DAT_COMPLETION_FLAGS>;

template <DatFlags Flags>
constexpr Flags operator|(Flags left, Flags right) {
  return static_cast<Flags>(+left | +right);
}

namespace conformance {

inline constexpr bool kDat2 = SUITE_DAT == 2;
inline constexpr const char* kVersion = kDat2 ? "2.0" : "1.2";

// Converts to a value that no enumeration or mask of DAT defines.
inline constexpr struct {
  template <typename Value>
  operator Value() const {
    // The 64-bit masks end below bit 40, and the enumerations below bit 11.
    if constexpr (sizeof(Value) == 8) {
      return Value{1} << 40;
    } else {
      return std::bit_cast<Value>(1 << 11);
    }
  }
} kUndefined;

inline DAT_CONTEXT cookie_of(DAT_UINT64 number) { return {.as_64 = number}; }

}  // namespace conformance
