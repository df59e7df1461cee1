// A fault rule, as plain data that processes can share: what to do, where, and when.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "base/clock.h"
#include "shared/rules/ranges.h"
#include "shared/rules/site.h"

namespace fabric::rules {

// A set of the values of a small enumeration.
template <typename Enum>
class Set {
 public:
  constexpr Set() = default;
  constexpr Set(std::initializer_list<Enum> members) {
    for (const Enum member : members) add(member);
  }

  constexpr void add(Enum member) { bits_ |= bit(member); }
  constexpr bool has(Enum member) const { return (bits_ & bit(member)) != 0; }
  constexpr bool has_any(Set other) const { return (bits_ & other.bits_) != 0; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr Set operator|(Set other) const { return from_bits(bits_ | other.bits_); }
  constexpr Set operator-(Set other) const { return from_bits(bits_ & ~other.bits_); }
  bool operator==(const Set&) const = default;

 private:
  static constexpr std::uint64_t bit(Enum member) {
    return std::uint64_t{1} << static_cast<unsigned>(member);
  }
  static constexpr Set from_bits(std::uint64_t bits) {
    Set set;
    set.bits_ = bits;
    return set;
  }

  std::uint64_t bits_ = 0;
};

// clang-format off
enum class Action : std::uint8_t {
  kDrop, kDelay, kDuplicate, kReorder, kCorrupt, kThrottle, kPartition,
  kDropCm, kDelayCm, kReject, kCmEvent,
  kDelayCompletion, kHoldCompletion, kFailCompletion,
  kOverflowEvd, kOverrunCq, kStarveRecv,
  kFail, kStall, kLimit,
  kPortDown, kEvent, kRemoveDevice, kRevokeKey,
  kDelayFetch, kDelayPlacement, kReorderPlacement,
  kKill, kCrash, kPause,
};

// The words before `=`. Three words have two meanings, and the action or the value decides:
// `to` (kBandwidth, kTo), `type` (kCmType, kEventType) and `message` (kCmMessage, kMessage).
enum class Key : std::uint8_t {
  kBy, kBandwidth, kReason, kCmType, kEventType, kStatus, kCatastrophic, kErrno, kReturn, kTcp,
  kMemlock, kMaxQp, kMaxCq, kMaxMr, kMaxPd, kMaxSrq, kMaxMw, kMaxAh, kMaxQpWr, kMaxCqe, kMaxSge,
  kCall, kStream, kCmMessage, kNode, kFrom, kTo, kConn, kSide, kOp, kMessage, kPacket, kAttempt,
  kDevice,
  kNth, kAfter, kEvery, kCount, kRate, kAt, kFor,
};
// clang-format on

inline constexpr std::uint32_t kMaxNodes = 250;
inline constexpr std::uint32_t kAlways = 1'000'000'000;  // rate=100%

// A selector that the rule does not give holds every number, or is an empty Set or kNone.
struct Selectors {
  Ranges node;  // on the link, either end
  Ranges from;
  Ranges to;
  Ranges conn;
  Ranges message;
  Ranges packet;
  Ranges attempt;
  Range call;
  Set<Op> op;
  Set<CmMessage> cm_message;
  Set<Device> device;
  Stream stream = Stream::kNone;
  Side side = Side::kNone;

  bool operator==(const Selectors&) const = default;
};

struct Schedule {
  Ranges nth;
  std::uint32_t after = 0;
  std::uint32_t every = 0;
  std::uint32_t count = 0;
  std::uint32_t rate = kAlways;  // in billionths
  Duration at{};
  Duration length{};  // for=

  bool operator==(const Schedule&) const = default;
};

struct Rule {
  static constexpr std::size_t kLimitCount =
      static_cast<std::size_t>(Key::kMaxSge) - static_cast<std::size_t>(Key::kMemlock) + 1;

  Action action = Action::kDrop;
  Set<Key> given;

  Duration by{};
  std::uint64_t bits_per_second = 0;  // throttle to=
  // reason=, type=, status=, errno= or return=, as the C headers number it. Without either of the
  // last two, `fail` has zero here, and the call fails in the way most usual for it.
  std::uint32_t code = 0;
  bool catastrophic = false;
  bool tcp = false;
  std::array<std::uint64_t, kLimitCount> limits{};

  Selectors where;
  Schedule when;

  bool has(Key key) const { return given.has(key); }
  // For a key from kMemlock to kMaxSge that the rule has.
  std::uint64_t limit(Key key) const { return limits[limit_index(key)]; }
  static constexpr std::size_t limit_index(Key key) {
    return static_cast<std::size_t>(key) - static_cast<std::size_t>(Key::kMemlock);
  }
  bool operator==(const Rule&) const = default;
};
static_assert(std::is_trivially_copyable_v<Rule>);

}  // namespace fabric::rules
