// The InfiniBand transport headers, as RoCEv2 carries them: the BTH and its extensions.
#pragma once

#include "device/wire/types.h"

namespace fabric::wire {

// The top three bits of an opcode.
enum class Service : std::uint8_t { kRc = 0, kUc = 1, kUd = 3 };

// The low five bits of an opcode.
enum class Opcode : std::uint8_t {
  kSendFirst = 0x00,
  kSendMiddle,
  kSendLast,
  kSendLastImmediate,
  kSendOnly,
  kSendOnlyImmediate,
  kWriteFirst,
  kWriteMiddle,
  kWriteLast,
  kWriteLastImmediate,
  kWriteOnly,
  kWriteOnlyImmediate,
  kReadRequest,
  kReadResponseFirst,
  kReadResponseMiddle,
  kReadResponseLast,
  kReadResponseOnly,
  kAcknowledge,
  kAtomicAcknowledge,
  kCompareSwap,
  kFetchAdd,
  kSendLastInvalidate = 0x16,
  kSendOnlyInvalidate,
  kAtomicWrite = 0x1d,
};

// What an opcode does, where it stands in its message, and which headers follow the BTH.
enum Trait : std::uint16_t {
  kSend = 1 << 0,
  kWrite = 1 << 1,
  kRead = 1 << 2,
  kAtomic = 1 << 3,
  kResponse = 1 << 4,
  kFirst = 1 << 5,
  kLast = 1 << 6,
  kReth = 1 << 7,
  kAeth = 1 << 8,
  kImmediate = 1 << 9,
  kInvalidate = 1 << 10,
  kOnly = kFirst | kLast,
};

inline constexpr std::array<std::uint16_t, 32> kTraits = [] {
  std::array<std::uint16_t, 32> table{};
  const auto set = [&](Opcode opcode, unsigned traits) {
    table[raw(opcode)] = static_cast<std::uint16_t>(traits);
  };
  using enum Opcode;
  set(kSendFirst, kSend | kFirst);
  set(kSendMiddle, kSend);
  set(kSendLast, kSend | kLast);
  set(kSendLastImmediate, kSend | kLast | kImmediate);
  set(kSendLastInvalidate, kSend | kLast | kInvalidate);
  set(kSendOnly, kSend | kOnly);
  set(kSendOnlyImmediate, kSend | kOnly | kImmediate);
  set(kSendOnlyInvalidate, kSend | kOnly | kInvalidate);
  set(kWriteFirst, kWrite | kFirst | kReth);
  set(kWriteMiddle, kWrite);
  set(kWriteLast, kWrite | kLast);
  set(kWriteLastImmediate, kWrite | kLast | kImmediate);
  set(kWriteOnly, kWrite | kOnly | kReth);
  set(kWriteOnlyImmediate, kWrite | kOnly | kReth | kImmediate);
  set(kReadRequest, kRead | kOnly | kReth);
  set(kReadResponseFirst, kResponse | kRead | kFirst | kAeth);
  set(kReadResponseMiddle, kResponse | kRead);
  set(kReadResponseLast, kResponse | kRead | kLast | kAeth);
  set(kReadResponseOnly, kResponse | kRead | kOnly | kAeth);
  set(kAcknowledge, kResponse | kOnly | kAeth);
  set(kAtomicAcknowledge, kResponse | kAtomic | kOnly | kAeth);
  set(kCompareSwap, kAtomic | kOnly);
  set(kFetchAdd, kAtomic | kOnly);
  set(kAtomicWrite, kOnly | kReth);
  return table;
}();

// The AETH's syndrome. An RNR NAK carries its timer code in the low five bits.
enum class Syndrome : std::uint8_t {
  kAck = 0x1f,  // With "no credit information": sim has no end-to-end credits.
  kRnrNak = 0x20,
  kSequenceError = 0x60,
  kInvalidRequest,
  kRemoteAccessError,
  kRemoteOperationError,
};

// Every field that a packet can have. The opcode says which of them are on the wire.
struct Header {
  Service service = Service::kRc;
  Opcode opcode = Opcode::kSendOnly;
  bool solicited = false;
  bool ack_request = false;
  Syndrome syndrome = Syndrome::kAck;
  std::uint16_t pkey = 0xffff;
  QpNumber destination{};
  Psn psn;
  std::uint32_t qkey = 0;
  QpNumber source{};
  Key rkey{};
  std::uint32_t length = 0;
  std::uint32_t msn = 0;
  std::uint32_t immediate = 0;  // In host order; or the key to invalidate.
  std::uint64_t address = 0;
  std::uint64_t operand = 0;  // To swap in or add; in an acknowledgement, the old value.
  std::uint64_t compare = 0;

  constexpr bool is(unsigned traits) const {
    return (kTraits[raw(opcode) & 31] & traits) == traits;
  }
};

struct Packet {
  Header header;
  Bytes payload;
};

inline constexpr std::size_t kMaxHeaderSize = 48;

std::size_t encoded_size(const Header& header);

// Writes encoded_size(header) bytes. Padding and the ICRC exist only in captures.
void encode(const Header& header, std::byte* out);

// Sets the fields that are on the wire. False for an opcode that the service lacks, or for too few
// or too many bytes.
bool decode(Bytes bytes, Packet& packet);
// The same for an RC packet whose first byte is known to be this opcode.
bool decode_as(Opcode opcode, Bytes bytes, Packet& packet);

// Gives visit(opcode) for those that nearly all packets have, and otherwise false. Within a
// FABRIC_HOT function, the visitor and all that it calls are compiled once for each, without the
// branches that the others need.
template <typename Visit>
bool if_common(Opcode opcode, Visit visit) {
  using enum Opcode;
  if (opcode == kAcknowledge) return visit(kAcknowledge);
  if (opcode == kSendOnly) return visit(kSendOnly);
  if (opcode == kWriteOnly) return visit(kWriteOnly);
  if (opcode == kWriteMiddle) return visit(kWriteMiddle);
  return opcode == kSendMiddle && visit(kSendMiddle);
}

}  // namespace fabric::wire
