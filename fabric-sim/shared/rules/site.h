// A site: one moment at which a layer asks whether a fault is due.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shared/rules/calls.h"

namespace fabric::rules {

enum class Point : std::uint8_t {
  kPacket,          // a packet is about to cross the link
  kCmMessage,       // so is a connection message
  kConnectRequest,  // a request reaches a listener
  kCmEvent,         // rdma_cm reports a step of a connection
  kCompletion,      // the device completed a work request
  kEvdEvent,        // an event is bound for an EVD
  kPostRecv,        // a receive is being posted
  kRemoteAccess,    // a read, write or atomic is being posted; the node is its target
  kTiming,          // the device is about to read or place the data of a send or a write
  kCall,            // a library call is about to be made
  kNone,            // the rule waits for a time, or stands for as long as it exists
};
inline constexpr std::size_t kPointCount = static_cast<std::size_t>(Point::kNone) + 1;

// kBind covers the local work on keys. kAck covers NAKs; kResponse answers a read or an atomic.
enum class Op : std::uint8_t {
  kNone,
  kSend,
  kRecv,
  kWrite,
  kRead,
  kAtomic,
  kBind,
  kAck,
  kResponse
};
enum class CmMessage : std::uint8_t { kNone, kReq, kRep, kRtu, kDreq, kDrep, kRej, kMra };
enum class Stream : std::uint8_t { kNone, kDto, kCr, kConnection, kSoftware, kAsync };

// Which end of a connection acts. It tells the directions apart when both ends are on one node.
enum class Side : std::uint8_t { kNone, kActive, kPassive };

// One of a node's adapters.
enum class Device : std::uint8_t { kNone };
inline constexpr std::uint32_t kMaxDevices = 4;
// The index is the number in its name, as in rxe0.
constexpr Device device_at(std::uint32_t index) { return static_cast<Device>(index + 1); }

// Numbers count from 1; zero means "unknown here", and no selector matches it. Only the link
// numbers its sites: the board counts the others itself.
struct Site {
  Point point = Point::kNone;
  std::uint32_t node = 0;  // where it happens; on the link, the sender
  std::uint32_t from = 0;
  std::uint32_t to = 0;
  std::uint32_t conn = 0;
  Side side = Side::kNone;
  Op op = Op::kNone;
  std::uint32_t message = 0;  // along one direction of the connection
  std::uint32_t packet = 0;   // likewise, across messages
  std::uint32_t attempt = 0;  // how often this packet or connection message has been sent
  CmMessage cm_message = CmMessage::kNone;
  Call call = Call::kNone;
  Stream stream = Stream::kNone;
  Device device = Device::kNone;     // that of `node`
  Device to_device = Device::kNone;  // on the link, the receiver's

  // The site exists only through timing, as a retransmission does. It advances no schedule, and
  // meets only the rules that stand open for every match, so that a seed's decisions repeat.
  bool uncounted = false;
};

constexpr bool on_link(Point point) {
  return point == Point::kPacket || point == Point::kCmMessage;
}

}  // namespace fabric::rules
