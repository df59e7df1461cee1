// What a ring carries: an envelope in place of Ethernet, IP and UDP, then the transport packet.
#pragma once

#include "device/link/addresses.h"
#include "device/wire/packet.h"

namespace fabric::link {

struct Envelope {
  enum Flag : std::uint8_t {
    kLost = 1,         // Only news that this packet will not arrive, or not in time.
    kHeld = 2,         // An Instant follows: the receiver keeps the frame until then.
    kOvertakable = 4,  // Or until the same QP's next frame has passed.
    kMulticast = 8,    // The group's GID follows.
    kTimed = 16,       // There are rules on timing, which the receiver is to ask.
  };

  std::uint32_t source_qp : 24 = 0;
  std::uint32_t flags : 8 = 0;
  std::uint16_t round = 0;
  Port from;
  Port to;
  std::uint8_t traffic_class = 0;
  std::uint8_t hop_limit = 64;

  wire::QpNumber source() const { return wire::QpNumber{source_qp}; }
  void set_source(wire::QpNumber qp) { source_qp = wire::raw(qp) & 0xffffff; }
  bool has(Flag flag) const { return (flags & flag) != 0; }
  void set(Flag flag) { flags |= flag; }
};
static_assert(sizeof(Envelope) == 12);

inline constexpr std::size_t kMaxFrameOverhead =
    sizeof(Envelope) + sizeof(Instant) + sizeof(wire::Gid) + wire::kMaxHeaderSize;

// A frame that has arrived. The payload is good only during the call that delivers it.
struct Arrival {
  ProcessId sender;
  Envelope envelope;
  wire::Gid group;
  const wire::Packet& packet;
};

}  // namespace fabric::link
