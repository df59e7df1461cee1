// Trailers, frames, and the header of a rejection.
#include "core/private_data.h"

#include <algorithm>
#include <bit>
#include <cassert>

namespace daplrxe::core::private_data {
namespace {

constexpr size_t kRequestSize = 56;

constexpr uint8_t kTrailerMagic[] = {0xd4, 0x70, 0x1e};
constexpr size_t kTrailerSize = sizeof kTrailerMagic + 1;
constexpr size_t kRequestRoom = kRequestSize - kTrailerSize;

constexpr uint8_t kFrameMagic[] = {0xd4, 'p', 'a', 'r', 't', 1};  // The last byte is a version.
constexpr size_t kIndexOffset = 6;
constexpr size_t kLengthOffset = 7;
constexpr size_t kPartOffset = 16;
constexpr size_t kPartSize = kRequestSize - kPartOffset;
constexpr size_t kFirstFramesKept = 4096;

// A consumer's rejection opens with the DAT version, as OFA's does. Ours open with zeros, as do
// those that the kernel sends for a process that has died.
constexpr uint8_t kConsumerHeader[] = {2, 0, 2, 0};
constexpr uint8_t kSendTheRest[] = {0, 0, 0, 0, 0xd4, 'm', 'o', 'r', 'e', 1};

bool starts_with(Bytes message, Bytes prefix) {
  return message.size() >= prefix.size() &&
         std::ranges::equal(message.first(prefix.size()), prefix);
}

bool all_zero(Bytes bytes) { return std::ranges::count(bytes, 0) == std::ssize(bytes); }

// `room` is how much data can precede the trailer.
void append_with_trailer(PrivateData& message, Bytes data, size_t room) {
  assert(data.size() <= room);
  const size_t start = message.size();
  const uint8_t length[] = {static_cast<uint8_t>(data.size())};
  message.append(data);
  message.pad_to(start + room);
  message.append(kTrailerMagic);
  message.append(length);
}

Bytes without_trailer(Bytes message, size_t room) {
  if (message.size() < room + kTrailerSize) return message;
  const size_t length = message[room + kTrailerSize - 1];
  const bool trailed = starts_with(message.subspan(room), kTrailerMagic) && length <= room &&
                       all_zero(message.subspan(length, room - length));
  return trailed ? message.first(length) : message;
}

bool is_frame(Bytes message) {
  return message.size() >= kRequestSize && starts_with(message, kFrameMagic);
}

}  // namespace

Request::Request(Bytes data, uint64_t token, Carrier carrier)
    : data_(data), token_(token), carrier_(carrier) {
  if (carrier == Carrier::kKeepsLength) return;
  // Data that would be mistaken for our own markings is framed too.
  const PrivateData plain = message();
  framed_ = data.size() > kRequestSize || is_frame(plain.bytes()) ||
            without_trailer(plain.bytes(), kRequestRoom).size() < data.size();
}

PrivateData Request::message() const {
  if (carrier_ == Carrier::kKeepsLength) return data_;
  PrivateData message;
  if (framed_) {
    const uint8_t fields[] = {index_, static_cast<uint8_t>(data_.size())};
    PrivateData padded = data_;
    padded.pad_to(2 * kPartSize);
    message.append(kFrameMagic);
    message.append(fields);
    message.append(std::bit_cast<std::array<uint8_t, sizeof token_>>(token_));
    message.append(padded.bytes().subspan(index_ * kPartSize, kPartSize));
  } else if (data_.size() <= kRequestRoom) {
    append_with_trailer(message, data_.bytes(), kRequestRoom);
  } else {
    message = data_;
    message.pad_to(kRequestSize);
  }
  return message;
}

Assembler::Outcome Assembler::add(Bytes message, Carrier carrier) {
  if (carrier == Carrier::kKeepsLength) return {PrivateData(message)};
  if (!is_frame(message)) return {PrivateData(without_trailer(message, kRequestRoom))};
  if (message[kIndexOffset] == 0) {
    if (first_frames_.size() == kFirstFramesKept) first_frames_.pop_front();
    std::ranges::copy(message.first(kRequestSize), first_frames_.emplace_back().begin());
    return {.rejection = kSendTheRest};
  }
  const Bytes length_and_token = message.first(kPartOffset).subspan(kLengthOffset);
  const auto first = std::ranges::find_if(first_frames_, [&](Bytes frame) {
    return starts_with(frame.subspan(kLengthOffset), length_and_token);
  });
  if (first == first_frames_.end()) return {};
  PrivateData whole(Bytes(*first).subspan(kPartOffset));
  whole.append(message.subspan(kPartOffset, kPartSize));
  first_frames_.erase(first);
  return {PrivateData(whole.bytes().first(std::min<size_t>(message[kLengthOffset], kMaxSize)))};
}

PrivateData encode_reply(Bytes data, Carrier carrier) {
  if (carrier == Carrier::kKeepsLength) return PrivateData(data);
  PrivateData message;
  append_with_trailer(message, data, kMaxSize);
  return message;
}

PrivateData decode_reply(Bytes message, Carrier carrier) {
  return PrivateData(carrier == Carrier::kPads ? without_trailer(message, kMaxSize) : message);
}

PrivateData encode_rejection(Bytes data, Carrier carrier) {
  PrivateData message(kConsumerHeader);
  message.append(encode_reply(data, carrier).bytes());
  return message;
}

std::optional<PrivateData> decode_rejection(Bytes message, Carrier carrier) {
  const size_t header = std::min(message.size(), sizeof kConsumerHeader);
  if (all_zero(message.first(header))) return std::nullopt;
  return decode_reply(message.subspan(header), carrier);
}

bool asks_for_the_rest(Bytes rejection) { return starts_with(rejection, kSendTheRest); }

}  // namespace daplrxe::core::private_data
