// Fits DAT's private data into rdma_cm's messages, in a way that the OFA provider can read.
//
// rdma_cm pads private data with zeros and does not say how much was sent. So where there is room,
// the data is followed by zeros and a four-byte trailer that ends with its length. An OFA peer
// sees only more padding, and its own data, which has no trailer, is delivered padded.
//
// A request carries 56 bytes, but DAT demands 64. Longer data goes in two requests, each a frame:
//
//   magic (6)  index (1)  total length (1)  token (8)  part of the data (40)
//
// The listener keeps the first and rejects it with kSendTheRest; the second becomes the CR.
//
// iWARP needs none of this: it has room, and keeps the length.
#pragma once

#include <deque>
#include <optional>

#include "verbs/cm.h"

namespace daplrxe::core::private_data {

using verbs::Bytes;
using verbs::PrivateData;

constexpr int kMaxSize = 64;

enum class Carrier : uint8_t { kPads, kKeepsLength };

// The private data of one connection attempt, as one request or two.
class Request {
 public:
  Request() = default;
  // Two requests that share a token are parts of one.
  Request(Bytes data, uint64_t token, Carrier carrier = Carrier::kPads);

  PrivateData message() const;
  bool is_last() const { return !framed_ || index_ == 1; }
  void advance() { ++index_; }

 private:
  PrivateData data_;
  uint64_t token_ = 0;
  Carrier carrier_ = Carrier::kPads;
  bool framed_ = false;
  uint8_t index_ = 0;
};

// A listener's memory of first frames.
class Assembler {
 public:
  struct Outcome {
    std::optional<PrivateData> data;
    Bytes rejection;  // What to answer if there is no data yet.
  };

  Outcome add(Bytes message, Carrier carrier = Carrier::kPads);

 private:
  std::deque<std::array<uint8_t, 56>> first_frames_;
};

PrivateData encode_reply(Bytes data, Carrier carrier = Carrier::kPads);
PrivateData decode_reply(Bytes message, Carrier carrier = Carrier::kPads);

PrivateData encode_rejection(Bytes data, Carrier carrier = Carrier::kPads);
// Nothing, unless the peer's consumer sent it.
std::optional<PrivateData> decode_rejection(Bytes message, Carrier carrier = Carrier::kPads);
bool asks_for_the_rest(Bytes rejection);

}  // namespace daplrxe::core::private_data
