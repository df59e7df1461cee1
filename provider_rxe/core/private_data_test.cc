// The wire format of private data, including what other providers and strangers may send.
#include "core/private_data.h"

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

namespace daplrxe::core::private_data {
namespace {

using Vector = std::vector<uint8_t>;

Vector vector_of(const PrivateData& data) { return {data.bytes().begin(), data.bytes().end()}; }

Vector counting(size_t size) {
  Vector bytes(size);
  std::iota(bytes.begin(), bytes.end(), 1);
  return bytes;
}

Vector padded(Vector bytes, size_t size) {
  bytes.resize(size);
  return bytes;
}

// What the listener's consumer gets, after as many requests as it takes.
Vector delivered(const Vector& data) {
  Assembler listener;
  Request request(data, 7);
  if (!request.is_last()) {
    EXPECT_TRUE(asks_for_the_rest(listener.add(request.message().bytes()).rejection));
    request.advance();
  }
  EXPECT_EQ(request.message().size(), 56U);
  return vector_of(listener.add(request.message().bytes()).data.value_or(PrivateData()));
}

TEST(PrivateData, RequestsOfEverySizeArriveWhole) {
  for (size_t size = 0; size <= kMaxSize; ++size) {
    const bool no_room_for_a_trailer = size > 52 && size < 56;
    EXPECT_EQ(delivered(counting(size)), padded(counting(size), no_room_for_a_trailer ? 56 : size));
  }
}

TEST(PrivateData, UpTo56BytesOpenOneRequestAsOfaExpects) {
  for (size_t size = 0; size <= 56; ++size) {
    const Request request(counting(size), 7);
    EXPECT_TRUE(request.is_last());
    EXPECT_EQ(padded(vector_of(request.message()), size), counting(size));
  }
}

TEST(PrivateData, TheFormatIsFixed) {
  Vector trailed = padded({1, 2}, 52);
  trailed.insert(trailed.end(), {0xd4, 0x70, 0x1e, 2});
  EXPECT_EQ(vector_of(Request(counting(2), 7).message()), trailed);

  const Vector frame = vector_of(Request(counting(60), 0x0707070707070707).message());
  EXPECT_EQ(padded(frame, 18),
            (Vector{0xd4, 'p', 'a', 'r', 't', 1, 0, 60, 7, 7, 7, 7, 7, 7, 7, 7, 1, 2}));
  EXPECT_EQ(padded(vector_of(encode_rejection(counting(2))), 6), (Vector{2, 0, 2, 0, 1, 2}));
}

TEST(PrivateData, DataThatImitatesOurMarkingsArrivesAsItWas) {
  for (const size_t size : {2, 64}) {
    const Vector imitation = vector_of(Request(counting(size), 9).message());
    EXPECT_EQ(delivered(imitation), imitation);
  }
}

TEST(PrivateData, InterleavedRequestsAreKeptApart) {
  Assembler listener;
  const Vector data[] = {counting(64), Vector(64, 0xff)};
  Request requests[] = {{data[0], 1}, {data[1], 2}};
  for (Request& request : requests) {
    listener.add(request.message().bytes());
    request.advance();
  }
  for (const int i : {1, 0}) {
    const auto outcome = listener.add(requests[i].message().bytes());
    EXPECT_EQ(vector_of(outcome.data.value_or(PrivateData())), data[i]);
  }
}

TEST(PrivateData, AFirstFrameIsForgottenAfterAFloodOfOthers) {
  Assembler listener;
  Request oldest(counting(64), 0);
  for (uint64_t token = 0; token <= 4096; ++token) {
    listener.add(Request(counting(64), token).message().bytes());
  }
  oldest.advance();
  const Assembler::Outcome outcome = listener.add(oldest.message().bytes());
  EXPECT_FALSE(outcome.data);
  EXPECT_FALSE(asks_for_the_rest(outcome.rejection));
}

TEST(PrivateData, RepliesAndRejectionsKeepTheirSizeUnderPadding) {
  for (size_t size = 0; size <= kMaxSize; ++size) {
    const Vector data = counting(size);
    EXPECT_EQ(vector_of(decode_reply(padded(vector_of(encode_reply(data)), 196))), data);
    const auto rejection = decode_rejection(padded(vector_of(encode_rejection(data)), 148));
    EXPECT_EQ(vector_of(rejection.value_or(PrivateData(Vector{0}))), data);
  }
}

TEST(PrivateData, OfasRepliesComeWholeAndTheKernelsRejectionsAreNotTheConsumers) {
  EXPECT_EQ(vector_of(decode_reply(counting(196))), counting(196));
  EXPECT_FALSE(decode_rejection(Vector(148)));
  EXPECT_FALSE(decode_rejection({}));
}

}  // namespace
}  // namespace daplrxe::core::private_data
