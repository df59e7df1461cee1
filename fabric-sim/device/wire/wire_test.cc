// The expected bytes are laid out by hand from the InfiniBand specification's header tables.
#include <gtest/gtest.h>

#include "device/wire/cm_message.h"
#include "device/wire/roce.h"

namespace fabric::wire {
namespace {

using namespace std::chrono_literals;

std::string hex(Bytes bytes) {
  std::string text;
  for (const std::byte byte : bytes) {
    text += {"0123456789abcdef"[raw(byte) >> 4], "0123456789abcdef"[raw(byte) & 15]};
  }
  return text;
}

std::vector<std::byte> bytes_of(const Header& header, std::size_t payload = 0) {
  std::vector<std::byte> bytes(encoded_size(header) + payload);
  encode(header, bytes.data());
  return bytes;
}

TEST(Psn, OrdersAcrossTheWrap) {
  const Psn last(0xffffff);
  EXPECT_EQ((last + 1).value(), 0U);
  EXPECT_LT(last, last + 1);
  EXPECT_EQ(Psn(2) - last, 3);
  EXPECT_EQ(last - Psn(2), -3);
}

TEST(Timers, FollowTheSpecificationsTables) {
  EXPECT_EQ(timeout_duration(14), 67'108'864ns);
  EXPECT_EQ(rnr_duration(1), 10us);
  EXPECT_EQ(rnr_duration(3), 30us);
  EXPECT_EQ(rnr_duration(12), 640us);
  EXPECT_EQ(rnr_duration(31), 491'520us);
  EXPECT_EQ(rnr_duration(0), 655'360us);
}

TEST(Packet, WriteWithImmediateHasBthRethAndImmediate) {
  const Header header{.opcode = Opcode::kWriteOnlyImmediate,
                      .solicited = true,
                      .ack_request = true,
                      .destination = QpNumber{0x010203},
                      .psn = Psn(0xabcdef),
                      .rkey = Key{0x11223344},
                      .length = 5,
                      .immediate = 0xcafef00d,
                      .address = 0x00007f0000001000};
  EXPECT_EQ(hex(bytes_of(header)),
            "0b80ffff0001020380abcdef"
            "00007f00000010001122334400000005"
            "cafef00d");
}

TEST(Packet, AtomicsAndTheirAnswers) {
  EXPECT_EQ(hex(bytes_of({.opcode = Opcode::kCompareSwap,
                          .rkey = Key{7},
                          .address = 8,
                          .operand = 1,
                          .compare = 2}))
                .substr(24),
            "0000000000000008"
            "00000007"
            "0000000000000001"
            "0000000000000002");
  EXPECT_EQ(
      hex(bytes_of({.opcode = Opcode::kAtomicAcknowledge, .msn = 9, .operand = 3})).substr(24),
      "1f000009"
      "0000000000000003");
}

TEST(Packet, EveryOpcodeDecodesToWhatWasEncoded) {
  int decoded = 0;
  for (unsigned first_byte = 0; first_byte < 256; ++first_byte) {
    std::vector<std::byte> bytes(kMaxHeaderSize + 3);
    for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(i * 37);
    bytes[0] = static_cast<std::byte>(first_byte);
    Packet packet;
    if (!decode(bytes, packet)) continue;
    ++decoded;
    const std::vector<std::byte> again = bytes_of(packet.header);
    EXPECT_EQ(again.size() + packet.payload.size(), bytes.size());
    Packet second;
    EXPECT_TRUE(decode(again, second));
    EXPECT_EQ(hex(bytes_of(second.header)), hex(again));
    EXPECT_FALSE(decode(Bytes(again).first(again.size() - 1), second)) << "short: " << first_byte;
  }
  EXPECT_EQ(decoded, 24 + 12 + 2);  // RC, UC, UD
}

TEST(Packet, APayloadOverTheLargestMtuIsRefused) {
  Packet packet;
  EXPECT_TRUE(decode(bytes_of({}, kMaxMtu), packet));
  EXPECT_FALSE(decode(bytes_of({}, kMaxMtu + 1), packet));
}

TEST(CmMessage, EveryKindFillsTheMadExactly) {
  for (auto kind = raw(CmKind::kReq); kind <= raw(CmKind::kSidrRep); ++kind) {
    CmMessage message{.kind = CmKind{kind}};
    const std::size_t last = private_data_size(message.kind) - 1;
    message.private_data[last] = std::byte{0x5a};
    const Mad mad = encode(message);
    EXPECT_EQ(mad.back(), std::byte{0x5a}) << kind;
    EXPECT_EQ(decode_cm(mad).value_or(CmMessage{}).private_data[last], std::byte{0x5a}) << kind;
  }
}

TEST(CmMessage, ARequestKeepsItsTermsAndAddresses) {
  CmMessage request{.local_id = CommId{77},
                    .service_id = service_id(0x106, 7471),
                    .qp = QpNumber{0x10002},
                    .psn = Psn(99),
                    .service = Service::kUc,
                    .responder_resources = 4,
                    .initiator_depth = 2,
                    .retry_count = 6,
                    .rnr_retry_count = 7,
                    .srq = true};
  IpCmHeader{Gid::ipv4(0x7f010001), Gid::ipv4(0x7f010002), 40000}.store(request);
  const Mad mad = encode(request);
  EXPECT_EQ(hex(Bytes(mad).subspan(32, 8)), "0000000001061d2f");
  EXPECT_EQ(hex(Bytes(mad).subspan(164, 20)),
            "00409c40"
            "0000000000000000000000007f010001");

  const CmMessage decoded = decode_cm(mad).value_or(CmMessage{});
  EXPECT_EQ(encode(decoded), mad);
  EXPECT_EQ(decoded.service, Service::kUc);
  EXPECT_EQ(decoded.retry_count, 6);
  EXPECT_EQ(IpCmHeader::load(decoded).destination, Gid::ipv4(0x7f010002));
}

TEST(CmMessage, OtherManagementDatagramsAreRefused) {
  Mad mad = encode({});
  EXPECT_FALSE(decode_cm(Bytes(mad).first(255)));
  mad[17] = std::byte{0x19};  // LAP
  EXPECT_FALSE(decode_cm(mad));
}

TEST(Roce, AnIpv4GrhHasAValidHeaderInItsLastTwentyBytes) {
  const Grh grh = make_grh({Gid::ipv4(0xc0a80001), Gid::ipv4(0xc0a800c7)}, 83);
  EXPECT_EQ(hex(grh), std::string(40, '0') + "45000074000040004011b860c0a80001c0a800c7");
}

TEST(Roce, AFrameIsPaddedToWordsAndSaysSo) {
  const auto frame =
      make_ethernet_frame({Gid::ipv4(1), Gid::ipv4(2)}, QpNumber{1}, bytes_of({}, 5));
  EXPECT_EQ(frame.size(), 14U + 20 + 8 + 12 + 8 + 4);
  EXPECT_EQ(hex(Bytes(frame).subspan(36, 2)), "12b7");  // Port 4791
  EXPECT_EQ(frame[43], std::byte{0x30});
}

}  // namespace
}  // namespace fabric::wire
