// Work requests and completions, and the queues through which a QP takes and returns them.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <span>

#include "device/wire/pieces.h"

namespace fabric::transport {

inline constexpr std::uint32_t kMaxSegments = wire::Pieces::kCapacity;
inline constexpr std::uint32_t kMaxMessageSize = 1U << 30;
inline constexpr std::uint8_t kMaxReadsInFlight = 16;

// The values are those of ibv_wr_opcode.
enum class Operation : std::uint8_t {
  kWrite,
  kWriteImmediate,
  kSend,
  kSendImmediate,
  kRead,
  kCompareSwap,
  kFetchAdd,
  kLocalInvalidate,
  kBindWindow,
  kSendInvalidate,
  kAtomicWrite = 15,
  kInvalid = 255,  // Anything else, and any request that is malformed.
};

using Segments = std::span<const ibv_sge>;

// The spans lie in the program's own queue, and stay valid until the request is released.
struct SendRequest {
  std::uint64_t id = 0;
  Operation operation = Operation::kSend;
  bool is_inline = false;
  unsigned flags = 0;  // ibv_send_flags
  Segments segments;
  wire::Bytes inline_data;
  std::uint64_t address = 0;    // Remote; or the start of a window.
  wire::Key key{};              // Remote; or the key that a window gets.
  std::uint32_t immediate = 0;  // In host order; or the key to invalidate.

  union {
    struct {
      std::uint64_t operand;
      std::uint64_t compare;
    } atomic{};
    struct {
      std::uint32_t address_handle;
      wire::QpNumber qp;
      std::uint32_t qkey;
    } datagram;
    struct {
      std::uint64_t length;
      wire::Key window;
      wire::Key region;
      unsigned access;
    } bind;
  };
};

struct ReceiveRequest {
  std::uint64_t id = 0;
  std::uint32_t segment_count = 0;
  std::array<ibv_sge, kMaxSegments> storage;

  Segments segments() const { return {storage.data(), segment_count}; }
};

class SendQueue {
 public:
  virtual ~SendQueue() = default;
  // Reads the next request, whose slot stays occupied, over whatever `request` held.
  virtual bool fetch(SendRequest& request) = 0;
  // Gives the oldest `count` occupied slots back to the program.
  virtual void release(std::uint32_t count) = 0;
};

class ReceiveQueue {
 public:
  virtual ~ReceiveQueue() = default;
  virtual bool take(ReceiveRequest& request) = 0;
};

}  // namespace fabric::transport
