// Connection-management messages, in the 256-byte management datagrams that QP 1 carries.
#pragma once

#include <optional>
#include <vector>

#include "device/wire/packet.h"

namespace fabric::wire {

// The MAD's attribute number.
enum class CmKind : std::uint16_t {
  kReq = 0x10,
  kMra,
  kRej,
  kRep,
  kRtu,
  kDreq,
  kDrep,
  kSidrReq,
  kSidrRep,
};

// What rdma_cm shows as the status of a REJECTED event.
enum class RejectReason : std::uint16_t {
  kTimeout = 4,
  kInvalidCommId = 6,
  kInvalidServiceId = 8,
  kStaleConnection = 10,
  kConsumer = 28,
};

// The status of a SIDR_REP, which travels in the same member.
inline constexpr RejectReason kSidrSuccess{0};
inline constexpr RejectReason kSidrUnsupported{1};
inline constexpr RejectReason kSidrRejected{2};

enum class CommId : std::uint32_t {};

// Every field that we use of any message. The kind says which of them are on the wire.
struct CmMessage {
  CmKind kind = CmKind::kReq;
  CommId local_id{};
  CommId remote_id{};
  std::uint64_t service_id = 0;
  std::uint64_t guid = 0;
  QpNumber qp{};  // The sender's; in a DREQ, the receiver's.
  Psn psn;
  std::uint32_t qkey = 0;
  Service service = Service::kRc;
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;
  std::uint8_t retry_count = 0;
  std::uint8_t rnr_retry_count = 0;
  std::uint8_t mtu = 0;
  std::uint8_t ack_timeout = 0;
  bool flow_control = false;
  bool srq = false;
  RejectReason reason{};
  Gid local_gid;
  Gid remote_gid;
  std::array<std::byte, 224> private_data{};
  // iWARP's private data, which has a length of its own. It travels after the MAD.
  std::vector<std::byte> mpa_data;
};

inline constexpr std::size_t kMadSize = 256;
using Mad = std::array<std::byte, kMadSize>;

// How long a sender waits for an answer, as an exponent, and how often it tries again.
inline constexpr unsigned kCmResponseTimeout = 20;
inline constexpr unsigned kCmRetries = 15;
// The longer wait that an MRA asks for.
inline constexpr unsigned kCmServiceTimeout = 24;

// The private data that a kind of message carries. It is always sent whole, padded with zeros.
std::size_t private_data_size(CmKind kind);

// The UD header of a packet that holds a MAD.
Header management_header();

Mad encode(const CmMessage& message);
// The MAD, and any MPA data after it.
std::optional<CmMessage> decode_cm(Bytes mad);

// rdma_cm's own header, at the start of a request's private data.
struct IpCmHeader {
  static constexpr std::size_t kSize = 36;
  Gid source;
  Gid destination;
  std::uint16_t source_port = 0;

  void store(CmMessage& request) const;
  static IpCmHeader load(const CmMessage& request);
};

// rdma_cm's service id is its port space and port.
constexpr std::uint64_t service_id(std::uint16_t port_space, std::uint16_t port) {
  return std::uint64_t{port_space} << 16 | port;
}

}  // namespace fabric::wire
